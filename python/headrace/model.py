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
    get_name_lists,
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
    """One op of a model, from `Model.nodes`."""

    name: str
    """The layer's name."""
    op: str
    """The name of its op, such as "dense"."""


@dataclass(frozen=True)
class NonFiniteReport:
    """Where a NaN or an infinity comes from. `Model.find_non_finite` gives it."""

    name: str
    """The name of the first input, parameter or layer that holds or makes such a value."""
    kind: str
    """What `name` refers to: "input", "parameter" or "layer"."""
    backward: bool
    """True if the forward pass is finite and the value first appears in the backward pass."""
    message: str
    """The finding as a sentence. Printing the report shows it."""

    def __str__(self) -> str:
        return self.message


class IncompatibleKeys(NamedTuple):
    """The names that did not match in `Model.load_parameters` or `to_torch`."""

    missing_keys: list[str]
    """The parameters that got no value, and are unchanged."""
    unexpected_keys: list[str]
    """The given names that match no parameter. Their values were ignored."""


class BoundCall(Native):
    """A prepared run of a model over buffers that you refill. `Model.bind` returns one."""

    __slots__ = ()

    def __init__(self, *_: object) -> None:
        raise ArgumentTypeError("a BoundCall is made by Model.bind")

    def run(self) -> None:
        """Runs the model on the present contents of the input buffers, and fills the outputs."""
        if status := _run_bound(self._handle):
            raise error_for(status)


class Model(ModelBase):
    """A graph with its parameters on one device, ready to run, train and save.

    Many threads may run one model at once, even while it trains: each call sees one whole version
    of the parameters, unless it runs a loop step by step. `pickle` and `copy` make an independent
    model, with the same device, precision, seed and parameters.

    Args:
        graph: What the model computes. Later changes to the graph do not affect the model.
        device: "cpu", "cuda", "cuda:N" or "auto".
        seed: The seed from which the initial parameters are drawn.
        precision: "float32", or "tf32" or "bfloat16" to multiply on a GPU's tensor cores.
            Parameters, inputs and results stay float32. A device that lacks the precision raises
            `DeviceError`.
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
        """The precision of the operands of its products: "float32", "tf32" or "bfloat16"."""
        return get_str(lib.hr_model_precision, self._handle)

    def run(
        self,
        inputs: Mapping[str, object],
        outputs: Iterable[str] | None = None,
        into: Mapping[str, object] | None = None,
    ) -> dict[str, Tensor]:
        """Runs the model in evaluation mode, and returns its outputs by name.

        Args:
            inputs: An array or a tensor for each input. Inputs that the outputs do not need are
                ignored, and float64 is rounded for a float32 input. You may reuse host arrays as
                soon as the call returns.
            outputs: The outputs to compute, by default all. The names in `layers()` work too.
            into: Contiguous, writable buffers to write outputs to, by name. A buffer may be the
                same memory as an input, to carry state, but may not overlap an input in part.
        """
        wanted = arguments.Names(outputs, "outputs")
        buffers = NULL if into is None else map_handle(into, "into", copy=False)
        rest = (wanted.pointer, wanted.count, buffers)
        return call_with_inputs(_run, self._handle, inputs, self._input_names, *rest)

    def bind(self, inputs: Mapping[str, object], into: Mapping[str, object]) -> BoundCall:
        """Prepares a run over buffers that you refill, for the lowest latency.

        The call computes the outputs that `into` names, as in `run`. It uses every buffer in place
        and keeps it alive, so each must be contiguous.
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
        """Computes the gradients of one output, and returns them by name.

        Args:
            inputs: As in `run`.
            of: The output to differentiate. It must have one element.
            wrt: The parameters, inputs and layers to differentiate with respect to. The default is
                all parameters that are not frozen.
            training: Whether to run in training mode. Dropout then draws new masks in each call.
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
        """Finds the first input, parameter or layer that holds or makes a NaN or an infinity.

        The search covers everything that the output `of` is computed from, and then the backward
        pass if that output is one number. `of` defaults to "loss", or to all outputs if the model
        has no "loss". The -inf of a mask does not count. Returns None if all values are finite. No
        parameter, running statistic or random state changes.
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
        """Times each layer of the model. No parameter changes.

        Args:
            inputs: As in `run`.
            backward: Whether to time the forward and backward passes of a training step.
            outputs: The outputs to compute, by default all.
            of: The output that `backward` differentiates. The default is "loss" if that is among
                the outputs, and otherwise their sum.
            repeats: The number of passes. With 0, it depends on how long a pass takes.
            title: The model's name in reports.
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
        """Returns a model for inference with smaller weights. It needs no calibration data.

        Args:
            precision: With "int8", the CPU also quantizes each row of activations as the model
                runs, and multiplies integers. With "float16" or "bfloat16", only the weights are
                rounded.
            exclude: Glob patterns for the layers or parameters to leave in float32.
            reduce_range: Whether to give int8 weights only 7 bits, which is faster on x86
                processors without VNNI.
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
        """Measures the error that `quantize` would cause in each layer and output, on `inputs`."""
        name, options = arguments.text(precision, "precision"), Options(exclude, reduce_range)
        measure = cancellable(lib.hr_model_quantization_report)

        def report(given: CData) -> QuantizationReport:
            passed = self._handle, given, name, options.pointer
            with create("hr_quantization_report", measure, *passed) as handle:
                return read_report(handle)

        return with_inputs(inputs, self._input_names, report)

    def summary(self, format: str = "table") -> str:
        """Returns tables of the model's inputs, layers, shared parameters and outputs.

        `format` is "table" for plain text, "html" for an HTML fragment, or "line" for one line.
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
        """Returns the mean of each output over one epoch's samples; by default, that of "loss".

        This is `Trainer.evaluate` without a trainer. `carry` and `group` are as for `Trainer`.
        """
        wanted = "loss" if outputs is None else outputs
        return _jobs.evaluate_model(self._handle, feeder, wanted, progress, carry, group)

    def parameters(self) -> dict[str, Tensor]:
        """Returns a snapshot of the parameters by name, on the model's device.

        Training does not change the snapshot, and writing to the snapshot does not change the
        model. Quantized weights are returned as float32.
        """
        return new_tensors(lib.hr_model_parameters, self._handle)

    def load_parameters(
        self, values: Mapping[str, object] | PathLike, strict: bool = True
    ) -> IncompatibleKeys:
        """Copies new values into the parameters. If it fails, no parameter has changed.

        Args:
            values: Arrays of float16, bfloat16, float32 or float64 by name, or the path of a
                safetensors file or of any file that `load` reads.
            strict: Whether the names must be exactly the model's, apart from PyTorch's
                `num_batches_tracked`. Otherwise the result lists the names that do not match.
        """
        exact = arguments.flag(strict, "strict")
        if isinstance(values, str | bytes | os.PathLike):
            load, source = (
                cancellable(lib.hr_model_load_parameters_file_with_keys),
                arguments.path(values),
            )
        else:
            load, source = lib.hr_model_load_parameters_with_keys, map_handle(values, "values")
        return IncompatibleKeys(*get_name_lists(load, self._handle, source, exact))

    def save(self, path: PathLike, outputs: Iterable[str] | None = None) -> None:
        """Writes the graph and its weights to a file, which is replaced atomically.

        The format is ONNX if `path` ends in ".onnx", and otherwise safetensors. With `outputs`, the
        file holds only those outputs and the layers that they need.
        """
        kept = arguments.Names(outputs, "outputs")
        check(
            cancellable(lib.hr_model_save)(
                self._handle, arguments.path(path), kept.pointer, kept.count
            )
        )

    def to_bytes(self, format: str = "safetensors", outputs: Iterable[str] | None = None) -> bytes:
        """Returns the bytes that `save` would write, as "safetensors" or "onnx", for `load`."""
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
        contents, device, attributes, precision = state
        self._load_bytes(memoryview(contents), device, precision)
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def _load_bytes(self, contents: memoryview, device: str, precision: str) -> Model:
        place = arguments.text(device, "device"), arguments.text(precision, "precision")
        load = cancellable(lib.hr_model_load_bytes_with_precision)
        with ffi.from_buffer(contents if contents.c_contiguous else contents.tobytes()) as data:
            return self._adopt(create("hr_model", load, data, len(data), *place))

    def nodes(self) -> list[NodeInfo]:
        """Lists the model's ops, in the order in which they were added."""
        infos = get_structs(
            "hr_node_info", lib.hr_model_node_count, lib.hr_model_node_info, self._handle
        )
        return [NodeInfo(to_str(info.name), to_str(info.op)) for info in infos]

    def layers(self) -> list[ValueInfo]:
        """Lists the results that `run` and `gradients` can ask for: all but those in a loop.

        A layer's name stands for its first result, and `"<layer>[1]"` for its second.
        """
        return read_value_infos(lib.hr_model_layer_count, lib.hr_model_layer_info, self._handle)

    def __repr__(self) -> str:
        return self.summary("line")

    def _repr_html_(self) -> str:
        return self.summary("html")
