"""What quantizing a model does to its results."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from . import _arguments as arguments
from ._calls import check, get_struct, to_record
from ._library import CData, ffi, lib, new_struct, to_str


@dataclass(frozen=True)
class QuantizedLayer:
    """The error that quantization causes in one layer.

    Errors are relative: the norm of the difference, divided by the norm of the original model's
    result. They are NaN for a layer inside a branch or a loop.
    """

    name: str
    """The layer's name."""
    precision: str
    """The precision of its quantized weights, such as "int8"."""
    error: float
    """The error of this layer alone, when its inputs are exact."""
    total_error: float
    """The error of its result when all the layers before it are quantized too."""


@dataclass(frozen=True)
class QuantizationReport:
    """The result of `Model.quantization_report`. It prints as a table."""

    layers: list[QuantizedLayer]
    """The errors of each quantized layer."""
    outputs: dict[str, float]
    """The relative error of each float32 output that can be computed from the given inputs."""
    table: str
    """The whole report as text."""

    def __str__(self) -> str:
        return self.table.rstrip("\n")


class Options:
    """An hr_quantize_options, with the text that it points to."""

    def __init__(self, exclude: Iterable[str] | None, reduce_range: bool) -> None:
        self._names = arguments.Names(exclude, "exclude")
        self.pointer = new_struct(
            "hr_quantize_options",
            exclude=self._names.pointer,
            exclude_count=self._names.count,
            reduce_range=arguments.flag(reduce_range, "reduce_range"),
        )


def read_report(report: CData) -> QuantizationReport:
    """Copies all that an hr_quantization_report holds."""
    info = get_struct("hr_quantization_report_info", lib.hr_quantization_report_get_info, report)
    layers, outputs = [], {}
    for index in range(info.layer_count):
        row = get_struct("hr_quantized_layer", lib.hr_quantization_report_layer, report, index)
        texts = {"name": to_str(row.name), "precision": to_str(row.precision)}
        layers.append(to_record(QuantizedLayer, row, **texts))
    name, error = ffi.new("const char**"), ffi.new("double*")
    for index in range(info.output_count):
        check(lib.hr_quantization_report_output(report, index, name, error))
        outputs[to_str(name[0])] = error[0]
    return QuantizationReport(layers, outputs, to_str(info.table))
