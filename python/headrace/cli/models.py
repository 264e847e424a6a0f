"""`headrace show` and `headrace convert`, and how the commands come by a model."""

import argparse
import os
import sys
from pathlib import Path

import headrace as hr

from .options import count


def add_model_options(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(hr.networks.names())
    parser.add_argument("model", metavar="MODEL", help=f"a model or ONNX file, or one of: {names}")
    built_in = parser.add_argument_group("for a built-in network")
    built_in.add_argument("--classes", type=count, metavar="N", help="default: 1000")
    weights = built_in.add_mutually_exclusive_group()
    weights.add_argument("--weights", metavar="FILE", help="a safetensors file")
    weights.add_argument("--pretrained", metavar="NAME", help="such as timm/resnet18.a1_in1k")
    smaller = parser.add_argument_group("for smaller weights")
    smaller.add_argument(
        "--quantize",
        nargs="?",
        const="int8",
        choices=("int8", "float16", "bfloat16"),
        help="alone: int8",
    )
    smaller.add_argument(
        "--exclude", action="append", metavar="PATTERN", help="layers to leave as they are"
    )
    smaller.add_argument("--reduce-range", action="store_true", help="7 bits, for x86 without VNNI")


def is_built_in(model: str) -> bool:
    return model in hr.networks.names() and not os.path.isfile(model)


def open_model(
    options: argparse.Namespace,
    device: str = "cpu",
    image: tuple[int, ...] = (3, 224, 224),
    precision: str = "float32",
) -> hr.Model:
    """`image` is the shape of one, for a built-in network."""
    if options.quantize is None and (options.exclude or options.reduce_range):
        raise hr.InvalidArgumentError("--exclude and --reduce-range are only for --quantize")
    if is_built_in(options.model):
        model = _create(options, device, image, precision)
    else:
        model = _load(options, device, precision)
    if options.quantize is None:
        return model
    return model.quantize(
        options.quantize, exclude=options.exclude, reduce_range=options.reduce_range
    )


def _create(
    options: argparse.Namespace, device: str, image: tuple[int, ...], precision: str
) -> hr.Model:
    weights = hr.networks.download(options.pretrained) if options.pretrained else options.weights
    classes = 1000 if options.classes is None else options.classes
    return hr.networks.create(
        options.model, classes, weights, device, image_shape=image, precision=precision
    )


def _load(options: argparse.Namespace, device: str, precision: str) -> hr.Model:
    names = ", ".join(hr.networks.names())
    if any(given is not None for given in (options.classes, options.weights, options.pretrained)):
        raise hr.InvalidArgumentError(
            f"--classes, --weights and --pretrained are only for: {names}"
        )
    try:
        return hr.load(options.model, device, precision)
    except hr.FileMissingError as error:
        if os.path.exists(options.model):  # It is another file that the model refers to.
            raise
        raise hr.FileMissingError(f"{error}; the built-in networks are: {names}") from None


def refuse_overwriting(target: str, options: argparse.Namespace) -> None:
    for source in filter(None, (options.model, options.weights)):
        if os.path.exists(source) and os.path.exists(target) and os.path.samefile(source, target):
            raise hr.InvalidArgumentError(f"writing {target!r} would destroy the model's own file")


def write_out(text: str) -> None:
    """Prints a report, with plain bars and escaped names if the output's encoding needs them."""
    encoding = sys.stdout.encoding or "utf-8"
    if "█░".encode(encoding, "ignore").decode(encoding) != "█░":
        text = text.replace("█", "#").replace("░", "=")
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)


def show(options: argparse.Namespace) -> None:
    write_out(open_model(options).summary())


def convert(options: argparse.Namespace) -> None:
    target = Path(options.target)
    if target.suffix not in (".onnx", ".safetensors"):
        raise hr.InvalidArgumentError(f"{options.target!r} must end in .onnx or .safetensors")
    refuse_overwriting(options.target, options)
    open_model(options).save(target, outputs=options.outputs)
    write_out(f"wrote {options.target!r}: {target.stat().st_size:,} bytes\n")
