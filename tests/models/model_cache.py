"""Where downloads and exports are kept, for `make models` and `make bench`."""

import os
from pathlib import Path

CACHE = Path(os.environ.get("HEADRACE_MODELS", Path(__file__).parents[2] / "build" / "models"))


def exported(name, architecture, exporter):
    folder = CACHE / "exported" / f"{name}-{exporter}"
    if not folder.exists():
        from exporting import export  # PyTorch and transformers take seconds to import.

        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        export(architecture, exporter, partial / "model.onnx", CACHE / "hub")
        partial.rename(folder)
    return folder / "model.onnx"
