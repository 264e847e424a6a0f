"""The pages of the manual whose code needs PyTorch, ONNX, pandas or a published model."""

from manual_runner import Reader, pages_that_need


@pages_that_need("peers")
def test_the_code_runs(page, tmp_path, build_dir):
    Reader(tmp_path, build_dir).follow(page)
