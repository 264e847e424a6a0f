"""Real models as ONNX files, and the runtimes that race Headrace on them."""

import sys

from benchmarks.machine import ROOT

# The tables of `make models` say how to fetch or export each file.
sys.path.append(str(ROOT / "tests" / "models"))
