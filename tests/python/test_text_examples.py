"""The language model and the encoder-decoder, as programs and on files as people save them."""

import gzip
import re
import unicodedata

import encoder_decoder
import language_model
import numpy as np
import pytest
from corpus import Vocabulary
from perplexity_curves import TOLERANCE, HeadraceLearner, batches_of, learn, spread
from python_support import ROOT, run_python

TEXT = 'Où est-il ?\tWhere is he?\nDis "non".\tSay "no".\nनमस्ते\tHello\n'
PAIRS = [
    (["Où", "est", "-", "il", "?"], ["Where", "is", "he", "?"]),
    (["Dis", '"', "non", '".'], ["Say", '"', "no", '".']),
    (["नमस्ते"], ["Hello"]),
]
SAVED = {
    "plain": TEXT.encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + TEXT).encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "cr": TEXT.replace("\n", "\r").encode(),
    "blank lines": ("\n" + TEXT.replace("\n", " \t\r\n\t\r\n")).encode(),
    "no final newline": TEXT.strip().encode(),
    "decomposed": unicodedata.normalize("NFD", TEXT).encode(),
}


def example(name, *arguments):
    return run_python(ROOT / "examples" / "python" / f"{name}.py", *arguments)


def written(folder, data):
    (folder / "text.txt").write_bytes(data)
    return folder / "text.txt"


def reversals(count):
    rng = np.random.default_rng(0)
    sentences = (list(rng.choice(list("abcdef"), rng.integers(1, 5))) for _ in range(count))
    return [(words, words[::-1]) for words in sentences]


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, way):
    path = written(tmp_path, SAVED[way])
    assert encoder_decoder.read_pairs(path) == PAIRS
    assert language_model.read_sentences(path) == [left + right for left, right in PAIRS]


def test_a_spreadsheets_quotes_are_not_words(tmp_path):
    path = written(tmp_path, b'"Dis ""non""."\t"Say ""no""."\n')
    assert encoder_decoder.read_pairs(path) == [PAIRS[1]]


def test_each_character_of_chinese_or_japanese_is_a_word(tmp_path):
    path = written(tmp_path, "水が ok。".encode())
    assert language_model.read_sentences(path) == [["水", "が", "ok", "。"]]


def test_a_long_line_is_cut_into_sentences(tmp_path):
    sentences = language_model.read_sentences(written(tmp_path, b"word " * 120))
    assert list(map(len, sentences)) == [50, 50, 20]


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        ("a\tb\né\tc\n".encode("cp1252"), "line 2: not UTF-8 text"),
        (gzip.compress(b"a\tb\n"), "line 1: not UTF-8 text"),
        ("a\tb\n".encode("utf-16-le"), "UTF-16 with no byte order mark"),
        (b"a\tb\n\nc;d\n", "line 3: .* tab between them, but got 1 column"),
        (b"1\ta\tb\n", "line 1: .* 3 column"),
        (b"a " * 201 + b"\tb\n", "line 1: .* 1 to 200 words"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_read_gets_its_cause(tmp_path, data, phrase):
    with pytest.raises(ValueError, match=phrase):
        encoder_decoder.read_pairs(written(tmp_path, data))


@pytest.mark.parametrize("name", ["language_model", "encoder_decoder"])
def test_a_program_stops_with_one_line_if_it_has_no_data(tmp_path, name):
    for path, phrase in (written(tmp_path, b"\n"), "at least 2"), (tmp_path / "gone", "No such"):
        result = example(name, path)
        assert result.returncode == 1
        assert re.fullmatch(f".*{phrase}.*\n", result.stderr)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_language_model_learns_to_count(tmp_path, cell):
    runs = [range(start, start + length) for start in range(12) for length in range(8, 24)]
    path = written(tmp_path, "\n".join(" ".join(map(str, run)) for run in runs).encode())
    result = example("language_model", path, "--cell", cell, "--width", 32, "--epochs", 30)
    assert float(result.stdout.split()[-1]) < 3, result.stdout + result.stderr


def test_the_encoder_decoder_learns_to_reverse(tmp_path):
    lines = (f"{' '.join(source)}\t{' '.join(target)}\n" for source, target in reversals(12_000))
    path = written(tmp_path, "".join(lines).encode())
    result = example("encoder_decoder", path, "--width", 32, "--epochs", 2)
    exact = re.search(r"([\d.]+)% of 600 held-out", result.stdout)
    assert exact, result.stderr
    assert float(exact[1]) > 95


def test_the_default_data_is_there():
    assert len(language_model.read_sentences(None)) > 1000
    assert (list("race"), ["R", "EY", "S"]) in encoder_decoder.pronunciations()


@pytest.mark.cuda
@pytest.mark.parametrize("kind", ["lstm", "gru", "encoder-decoder"])
def test_a_gpu_follows_the_cpus_perplexity_curve(device, kind):
    pairs = reversals(48)
    words = Vocabulary(source for source, _ in pairs)
    batches = batches_of(encoder_decoder.source_of(pairs, words, words), 8, epochs=2)
    if kind == "encoder-decoder":
        graph = encoder_decoder.network(len(words), len(words), 9)
    else:
        graph = language_model.network(len(words), 9, kind, dropout=0.1)
    learners = {name: HeadraceLearner(graph, name) for name in ("cpu", device)}
    curves = learn(learners, batches, batches[:1], points=4)
    assert spread(curves) < TOLERANCE / 100
    assert curves[device][12] < 0.99 * curves[device][3]
