"""The BiLSTM that reads numbers with CTC."""

from test_text_examples import example


def test_it_learns_to_read():
    result = example("ctc_bilstm", "--epochs", 3)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.split()[-1]) > 0.9, result.stdout
