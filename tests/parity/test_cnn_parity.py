"""The convolutional network for Fashion-MNIST learns, and learns alike from Python and C#."""

import sys

from dotnet_programs import ROOT, command, output
from test_parity import write_stand_in


def test_both_examples_learn_with_the_same_losses(build_dir, tmp_path):
    """On a stand-in, since the real data takes a minute. The last line is the speed."""
    folder = write_stand_in(tmp_path)
    examples = [sys.executable, ROOT / "examples/python/fashion_cnn.py"], command("FashionCnn")
    in_python, in_csharp = (
        output([*program, folder, "2"], build_dir).splitlines()[:-1] for program in examples
    )
    assert in_python == in_csharp
    assert float(in_python[-1].removeprefix("test accuracy")) > 0.95
