"""Models: a graph with parameters, on a device."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from inspect import ismemberdescriptor
from typing import Any, NamedTuple

from . import _arguments as arguments
from . import _jobs
from ._arguments import PathLike
from ._calls import (
    Native,
    check,
    create,
    error_for,
    get_int,
    get_str,
    get_struct,
    get_structs,
    get_text,
)
from ._ctrl_c import cancellable
from ._inputs import call_with_inputs, with_inputs
from ._library import NULL, CData, ffi, lib, new_struct, to_str
from .batch import map_handle, new_tensors
from .errors import ArgumentTypeError
from .feeder import Feeder
from .graph import Graph
from .group import Group
from .profiling import Profile
from .quantization import Options, QuantizationReport, read_report
from .tensor import Tensor
from .value_info import ModelBase, ValueInfo, read_value_infos

_run = cancellable(lib.hr_model_run)
_run_bound = cancellable(lib.hr_bound_call_run)


@dataclass(frozen=True)
class NodeInfo:
    """One op of a model."""

    name: str
    op: str


@dataclass(frozen=True)
class NonFiniteReport:
    """Where a NaN or an infinity comes from. `Model.find_non_finite` gives it."""

    name: str
    kind: str
    """What has that name: "input", "parameter" or "layer"."""
    backward: bool
    """The forward pass is finite, and this is in the backward pass."""
    message: str
    """All that as a sentence, which is also how the report prints."""

    def __str__(self) -> str:
        return self.message


class IncompatibleKeys(NamedTuple):
    """Where the names given to `load_parameters` and those of the model differ."""

    missing_keys: list[str]
    """The parameters that got no value, and are as they were."""
    unexpected_keys: list[str]
    """The values that are for no parameter, and were ignored."""


class BoundCall(Native):
    """A model joined to buffers that you refill. It comes from `Model.bind`."""

    __slots__ = ()

    def __init__(self, *_: object) -> None:
        raise ArgumentTypeError("a BoundCall is made by Model.bind")

    def run(self) -> None:
        """Reads the inputs as they are now, and writes the outputs."""
        if status := _run_bound(self._handle):
            raise error_for(status)


class Model(ModelBase):
    """A graph as it stands now, with parameters drawn from `seed`, on one device.

    With the `precision` "tf32" or "bfloat16", a GPU multiplies on its tensor cores. Parameters,
    inputs and results are float32 all the same. A device that lacks it raises `DeviceError`.

    Many threads may run one model at once, even while it trains: each call sees one whole version
    of the parameters, unless it runs a loop step by step. `pickle` and `copy` make an independent
    model, with the same device, precision, seed and parameters.
    """

    __slots__ = ("_input_names",)

    def __init__(
        self, graph: Graph, device: str = "cpu", seed: int = 0, precision: str = "float32"
    ) -> None:
        handle = create(
            "hr_model",
            lib.hr_model_create_with_precision,
            arguments.instance(graph, Graph, "graph")._handle,
            arguments.text(device, "device"),
            arguments.uint64(seed, "seed"),
            arguments.text(precision, "precision"),
        )
        self._adopt(handle)

    def _adopt(self, handle: CData) -> Model:
        self._handle = handle
        self._input_names = tuple(info.name for info in self.inputs())
        return self

    @property
    def device(self) -> str:
        """Where the model computes: "cpu" or "cuda:N"."""
        return get_str(lib.hr_model_device, self._handle)

    @property
    def precision(self) -> str:
        """What its products round their operands to: "float32", "tf32" or "bfloat16"."""
        return get_str(lib.hr_model_precision, self._handle)

    def run(
        self,
        inputs: Mapping[str, object],
        outputs: Iterable[str] | None = None,
        into: Mapping[str, object] | None = None,
    ) -> dict[str, Tensor]:
        """Computes `outputs`, by default all of them, in evaluation mode.

        `outputs` may also name any of `layers()`. Inputs that they do not use are ignored, float64
        is rounded for a float32 input, and host inputs have been read on return. An output named
        in `into` is written to that buffer, which must be contiguous and writable. It may be
        exactly an input, to carry state, but may not overlap one in part.
        """
        wanted = arguments.Names(outputs, "outputs")
        buffers = NULL if into is None else map_handle(into, "into", copy=False)
        rest = (wanted.pointer, wanted.count, buffers)
        return call_with_inputs(_run, self._handle, inputs, self._input_names, *rest)

    def bind(self, inputs: Mapping[str, object], into: Mapping[str, object]) -> BoundCall:
        """Prepares a run over buffers that you refill, for the least latency.

        The outputs are those that `into` names, as in `run`. Every buffer is borrowed, so it must
        be contiguous, and is kept alive.
        """
        maps = map_handle(inputs, "the inputs", copy=False), map_handle(into, "into", copy=False)
        call = object.__new__(BoundCall)
        call._handle = create("hr_bound_call", lib.hr_model_bind, self._handle, *maps)
        return call

    def gradients(
        self,
        inputs: Mapping[str, object],
        of: str = "loss",
        wrt: Iterable[str] | None = None,
        training: bool = False,
    ) -> dict[str, Tensor]:
        """The gradients of the one-element output `of`.

        `wrt` names parameters, inputs and layers, and defaults to all parameters but frozen ones.
        `training` switches dropout on, with new masks in each call.
        """
        wanted = arguments.Names(wrt, "wrt")
        return call_with_inputs(
            cancellable(lib.hr_model_gradients),
            self._handle,
            inputs,
            self._input_names,
            arguments.text(of, "of"),
            wanted.pointer,
            wanted.count,
            arguments.flag(training, "training"),
        )

    def find_non_finite(
        self, inputs: Mapping[str, object], of: str | None = None, training: bool = True
    ) -> NonFiniteReport | None:
        """The first input, parameter or layer that holds or makes a NaN or an infinity, if any.

        It looks at all that the output `of` is computed from, and then at its backward pass if it
        is one number. `of` defaults to "loss", or to all outputs if there is no such one. The -inf
        of a mask does not count. No parameter, statistic or random state changes.
        """
        output, mode = arguments.optional_text(of, "of"), arguments.flag(training, "training")
        report = new_struct("hr_non_finite_report")

        def search(given: CData) -> str:
            return get_text(
                cancellable(lib.hr_model_find_non_finite), self._handle, given, output, mode, report
            )

        message = with_inputs(inputs, self._input_names, search)
        if not report.name:
            return None
        name, kind = to_str(report.name), to_str(report.kind)
        return NonFiniteReport(name, kind, bool(report.backward), message)

    def profile(
        self,
        inputs: Mapping[str, object],
        backward: bool = False,
        *,
        outputs: Iterable[str] | None = None,
        of: str | None = None,
        repeats: int = 0,
        title: str | None = None,
    ) -> Profile:
        """Times each layer of a run that computes `outputs`, and changes no parameter.

        With `backward`, it times a training step without its update. That differentiates `of`: by
        default "loss" if it is among the outputs, and else their sum. `repeats` is the number of
        passes, or 0 to go by the clock. Reports call the model `title`.
        """
        wanted = arguments.Names(outputs, "outputs")
        loss, heading = arguments.optional_text(of, "of"), arguments.optional_text(title, "title")
        options = new_struct(
            "hr_profile_options",
            outputs=wanted.pointer,
            output_count=wanted.count,
            backward=arguments.flag(backward, "backward"),
            of=loss,
            repeats=arguments.int64(repeats, "repeats"),
            title=heading,
        )

        def begin(given: CData) -> CData:
            return create("hr_profile", lib.hr_model_begin_profile, self._handle, given, options)

        return Profile._finish(with_inputs(inputs, self._input_names, begin))

    def quantize(
        self,
        precision: str = "int8",
        *,
        exclude: Iterable[str] | None = None,
        reduce_range: bool = False,
    ) -> Model:
        """A new model for inference, on the same device, with smaller weights. It needs no data.

        With "int8", the CPU also rounds each row of activations as it is made, and multiplies
        integers. With "float16" or "bfloat16", only the weights are rounded. `exclude` has glob
        patterns for the layers or parameters to leave as they are. `reduce_range` gives int8
        weights 7 bits, which is faster on x86 processors without VNNI.
        """
        name, options = arguments.text(precision, "precision"), Options(exclude, reduce_range)
        quantize = cancellable(lib.hr_model_quantize)
        handle = create("hr_model", quantize, self._handle, name, options.pointer)
        return object.__new__(Model)._adopt(handle)

    def quantization_report(
        self,
        inputs: Mapping[str, object],
        precision: str = "int8",
        *,
        exclude: Iterable[str] | None = None,
        reduce_range: bool = False,
    ) -> QuantizationReport:
        """The error that `quantize` would give each layer and each output, on sample `inputs`."""
        name, options = arguments.text(precision, "precision"), Options(exclude, reduce_range)
        measure = cancellable(lib.hr_model_quantization_report)

        def report(given: CData) -> QuantizationReport:
            passed = self._handle, given, name, options.pointer
            with create("hr_quantization_report", measure, *passed) as handle:
                return read_report(handle)

        return with_inputs(inputs, self._input_names, report)

    def summary(self, format: str = "table") -> str:
        """Tables of the inputs, the layers, the parameters that layers share, and the outputs.

        `format` is "table", "html" for the same as a part of a page, or "line" for one line.
        """
        return get_text(lib.hr_model_describe, self._handle, arguments.text(format, "format"))

    def evaluate(
        self,
        feeder: Feeder,
        outputs: Iterable[str] | None = None,
        progress: bool | _jobs.Report = False,
        *,
        carry: Mapping[str, str] | None = None,
        group: Group | None = None,
    ) -> dict[str, float]:
        """Each output's mean over one epoch's samples; by default, that of "loss".

        It is `Trainer.evaluate` without a trainer, and `carry` and `group` are as for one.
        """
        wanted = "loss" if outputs is None else outputs
        return _jobs.evaluate_model(self._handle, feeder, wanted, progress, carry, group)

    def parameters(self) -> dict[str, Tensor]:
        """A snapshot, on the model's device. Training leaves it alone, and it leaves the model.

        Quantized weights come as float32.
        """
        return new_tensors(lib.hr_model_parameters, self._handle)

    def load_parameters(
        self, values: Mapping[str, object] | PathLike, strict: bool = True
    ) -> IncompatibleKeys:
        """Copies in new values: all of them, or after an error none.

        `values` maps names to arrays of float16, bfloat16, float32 or float64, or is the path of a
        file: safetensors, or anything that `load` takes. If `strict`, the names must be exactly the
        model's, apart from PyTorch's `num_batches_tracked`. Otherwise the result lists those that
        are not.
        """
        exact = arguments.flag(strict, "strict")
        if isinstance(values, str | bytes | os.PathLike):
            load, source = (
                cancellable(lib.hr_model_load_parameters_file_listing),
                arguments.path(values),
            )
        else:
            load, source = lib.hr_model_load_parameters_listing, map_handle(values, "values")
        lists = ffi.new("hr_names*[2]")
        check(load(self._handle, source, exact, lists, lists + 1))
        missing, unexpected = (ffi.gc(names, lib.hr_names_release) for names in lists)
        return IncompatibleKeys(_read_names(missing), _read_names(unexpected))

    def save(self, path: PathLike, outputs: Iterable[str] | None = None) -> None:
        """Writes the graph and its weights. The file is replaced whole, or not at all.

        It is ONNX if `path` ends in ".onnx", and otherwise safetensors. With `outputs`, it holds
        only those and what they need.
        """
        kept = arguments.Names(outputs, "outputs")
        check(
            cancellable(lib.hr_model_save)(
                self._handle, arguments.path(path), kept.pointer, kept.count
            )
        )

    def to_bytes(self, format: str = "safetensors", outputs: Iterable[str] | None = None) -> bytes:
        """What `save` would write, as "safetensors" or "onnx". `load` takes it back."""
        name, kept = arguments.text(format, "format"), arguments.Names(outputs, "outputs")
        passed = self._handle, name, kept.pointer, kept.count
        with create("hr_tensor", cancellable(lib.hr_model_to_bytes), *passed) as written:
            info = get_struct("hr_tensor_info", lib.hr_tensor_get_info, written)
            return bytes(ffi.buffer(info.data, info.bytes))

    def __reduce__(self) -> tuple[Any, ...]:
        # A subclass may have attributes of its own, in a dict or in slots.
        subclasses = type(self).__mro__[: type(self).__mro__.index(Model)]
        slots = [n for c in subclasses for n, v in vars(c).items() if ismemberdescriptor(v)]
        attributes = {name: getattr(self, name) for name in slots if hasattr(self, name)}
        attributes |= getattr(self, "__dict__", {})
        state = self.to_bytes(), self.device, attributes, self.precision
        return object.__new__, (type(self),), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        contents, device, attributes, *precision = state  # Older pickles have none.
        self._load_bytes(memoryview(contents), device, *precision)
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def _load_bytes(self, contents: memoryview, device: str, precision: str = "float32") -> Model:
        place = arguments.text(device, "device"), arguments.text(precision, "precision")
        load = cancellable(lib.hr_model_load_bytes_with_precision)
        with ffi.from_buffer(contents if contents.c_contiguous else contents.tobytes()) as data:
            return self._adopt(create("hr_model", load, data, len(data), *place))

    def nodes(self) -> list[NodeInfo]:
        """The ops, in the order in which they were added."""
        infos = get_structs(
            "hr_node_info", lib.hr_model_node_count, lib.hr_model_node_info, self._handle
        )
        return [NodeInfo(to_str(info.name), to_str(info.op)) for info in infos]

    def layers(self) -> list[ValueInfo]:
        """The results that `run` and `gradients` can ask for by name: all but those in a loop.

        A layer's name stands for its first result, and "<layer>[1]" for its second.
        """
        return read_value_infos(lib.hr_model_layer_count, lib.hr_model_layer_info, self._handle)

    def __repr__(self) -> str:
        return self.summary("line")

    def _repr_html_(self) -> str:
        return self.summary("html")


def _read_names(names: CData) -> list[str]:
    indices = range(get_int(lib.hr_names_size, names))
    return [get_str(lib.hr_names_get, names, index) for index in indices]
