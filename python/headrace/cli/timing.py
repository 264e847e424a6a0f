"""`headrace time`."""

import argparse
import os
import sys
from functools import partial

import headrace as hr

from .models import add_model_options, open_model, refuse_overwriting, write_out
from .options import named_file, named_shape, positive
from .sample_inputs import SampleInputs

_STANDARD_OUTPUT = "-"
_FORMATS = ("json", "csv", "html")


def add_time_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    add = parser.add_argument
    add("--batch", type=positive, metavar="N", help="default: 1")
    repeated = partial(add, action="append", default=[])
    repeated(
        "--shape",
        type=named_shape,
        metavar="NAME=N,...",
        help="an input's shape, or a named axis's extent: image=1,3,320,320 or steps=100",
    )
    repeated("--input", type=named_file, metavar="NAME=FILE", help="an input's values, as .npy")
    add("--output", action="append", dest="outputs", metavar="NAME", help="default: all")
    add("--backward", action="store_true", help="time the forward and backward pass of training")
    add("--device", default="cpu", help="cpu (the default), cuda, cuda:N or auto")
    add(
        "--precision", default="float32", help="float32 (the default), or on a GPU tf32 or bfloat16"
    )
    add("--threads", type=positive, metavar="N", help="default: the usable cores")
    add("--repeats", type=positive, default=0, metavar="N", help="default: by the clock")

    report = parser.add_argument_group(
        "reports", "Without FILE, one is printed instead of the table."
    )
    for format in _FORMATS:
        report.add_argument(f"--{format}", nargs="?", const=_STANDARD_OUTPUT, metavar="FILE")
    report.add_argument("--trace", metavar="FILE", help="a few passes, for Perfetto")


def _reports(options: argparse.Namespace) -> tuple[str, dict[str, str]]:
    """The format to print, and the file for each of the others."""
    wanted = {name: path for name in _FORMATS if (path := getattr(options, name)) is not None}
    printed = [name for name, path in wanted.items() if path == _STANDARD_OUTPUT]
    if len(printed) > 1:
        raise hr.InvalidArgumentError(f"give --{printed[0]} or --{printed[1]} a file")
    files = {name: path for name, path in wanted.items() if name not in printed}
    targets = [*files.values(), *filter(None, [options.trace])]
    if len({os.path.realpath(path) for path in targets}) < len(targets):
        raise hr.InvalidArgumentError("each report needs a file of its own")
    for path in targets:
        refuse_overwriting(path, options)
    return (printed or ["table"])[0], files


def time_model(options: argparse.Namespace) -> None:
    printed, files = _reports(options)
    if options.threads is not None:
        hr.set_num_threads(options.threads)
    shapes = dict(options.shape)
    arrays = {name: hr.read_npy(path).numpy() for name, path in options.input}
    image = arrays["image"].shape if "image" in arrays else shapes.get("image", shapes.get(""))
    model = open_model(
        options, options.device, image[1:] if image else (3, 224, 224), options.precision
    )
    samples = SampleInputs(model.inputs(), options.batch, shapes, arrays)
    measure = partial(model.profile, samples.make(), options.backward, outputs=options.outputs)

    try:
        profile = measure(repeats=options.repeats, title=_title(options.model))
    except hr.UnknownNameError as error:
        if "is missing" not in str(error):
            raise
        varying = ", ".join(f"{info.name!r} {info.shape}" for info in samples.unknown())
        raise hr.ShapeError(f"give --shape for what varies in: {varying}") from None
    if printed == "table":
        write_out(profile.render())
    else:
        sys.stdout.buffer.write(profile.render(printed).encode())
        sys.stdout.flush()
    for format, path in files.items():
        profile.save(path, format)
    if options.trace is not None:
        with hr.Tracer(options.trace):
            measure(repeats=2)


def _title(model: str) -> str:
    return os.fsencode(os.path.basename(model)).decode(errors="replace")
