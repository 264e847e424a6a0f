"""PyTorch, ONNX Runtime and ncnn, each in all the modes that may be its fastest."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import headrace as hr
from benchmarks.conv.cases import Layer, Mode
from benchmarks.harness import UnavailableError
from benchmarks.machine import import_torch
from benchmarks.rnn.onnx_peer import TensorProto, helper, numpy_helper, onnxruntime


def torch_module(layer: Layer, channels_last: bool) -> tuple[Any, Any, Any]:
    """The layer, x and dy. A signal is an image of one row, as only those can be channels-last."""
    torch = import_torch()
    layout = torch.channels_last if channels_last else torch.contiguous_format
    x, dy, weight = (
        torch.tensor(array if layer.axes == 2 else array[:, :, None]).to(memory_format=layout)
        for array in (layer.x, layer.dy, layer.weight)
    )
    padding = (layer.padding if layer.axes == 2 else 0, layer.padding)
    module = torch.nn.Conv2d(
        layer.channels, len(weight), weight.shape[2:], layer.stride, padding, groups=layer.groups
    )
    module.weight.data, module.bias.data = weight, torch.tensor(layer.bias)
    return module, x, dy


def torch_forward(layer: Layer) -> dict[str, Mode]:
    torch = import_torch()
    from torch.utils import mkldnn

    def mode(module: Any, x: Any) -> Mode:
        return torch.inference_mode()(lambda: module(x))

    module, x, _ = torch_module(layer, channels_last=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It is TorchScript, which is deprecated.
        prepacked = mkldnn.to_mkldnn(module.eval())
    return {
        "PyTorch": mode(module, x),
        "PyTorch, channels last": mode(*torch_module(layer, channels_last=True)[:2]),
        "PyTorch, prepacked": mode(lambda x: prepacked(x.to_mkldnn()).to_dense(), x),
    }


def torch_training(layer: Layer) -> dict[str, Mode]:
    torch = import_torch()

    def mode(module: Any, x: Any, dy: Any) -> Mode:
        x.requires_grad_()
        return lambda: torch.autograd.grad(module(x), [x, module.weight, module.bias], dy)

    return {
        "PyTorch": mode(*torch_module(layer, channels_last=False)),
        "PyTorch, channels last": mode(*torch_module(layer, channels_last=True)),
    }


def onnx_forward(layer: Layer) -> dict[str, Mode]:
    """A prepared session with bound buffers. Its blocked kernels take only images."""

    def mode(as_image: bool) -> Mode:
        x, weight, y = (
            array[:, :, None] if as_image else array
            for array in (layer.x, layer.weight, np.empty(layer.y_shape, np.float32))
        )
        pads = [extent // 2 for extent in weight.shape[2:]] * 2
        strides = [layer.stride] * (weight.ndim - 2)
        node = helper.make_node(
            "Conv", ["x", "w", "b"], ["y"], pads=pads, strides=strides, group=layer.groups
        )
        graph = helper.make_graph(
            [node],
            "layer",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
            [helper.make_tensor_value_info("y", TensorProto.FLOAT, y.shape)],
            [numpy_helper.from_array(weight, "w"), numpy_helper.from_array(layer.bias, "b")],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = hr.get_num_threads()
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        binding = session.io_binding()
        binding.bind_cpu_input("x", x)
        binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
        return lambda: session.run_with_iobinding(binding) or y

    modes = {"ONNX Runtime": mode(as_image=False)}
    return modes | ({"ONNX Runtime, as an image": mode(as_image=True)} if layer.axes == 1 else {})


def ncnn_forward(layer: Layer) -> dict[str, Mode]:
    """In float32, with each of its Winograd tiles. It has no batches, so images go one by one."""
    try:
        import ncnn
    except ImportError as error:
        raise UnavailableError("ncnn is not installed") from error
    images = [ncnn.Mat(image).clone() for image in layer.x]
    description = (
        "7767517\n2 2\nInput x 0 1 x\n"
        f"Convolution conv 1 1 x y 0={len(layer.weight)} 1={layer.kernel} 3={layer.stride} "
        f"4={layer.padding} 5=1 6={layer.weight.size}\n"
    )

    def mode(tiles: tuple[int, ...]) -> Mode:
        net = ncnn.Net()
        net.opt.num_threads = hr.get_num_threads()
        for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
            setattr(net.opt, f"use_{option}", False)
        for tile in (2, 4, 6):
            setattr(net.opt, f"use_winograd{tile}3_convolution", tile in tiles)
        with tempfile.TemporaryDirectory() as folder:
            param, weights = Path(folder, "layer.param"), Path(folder, "layer.bin")
            param.write_text(description)
            weights.write_bytes(bytes(4) + layer.weight.tobytes() + layer.bias.tobytes())
            net.load_param(str(param))
            net.load_model(str(weights))

        def convolve(image: Any) -> Any:
            extractor = net.create_extractor()
            extractor.input("x", image)
            return extractor.extract("y")[1]

        return lambda: [convolve(image) for image in images]

    return {"ncnn": mode((2, 4, 6))} | {f"ncnn, F({tile},3)": mode((tile,)) for tile in (2, 4, 6)}
