"""The `headrace` command."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import __version__
from ..errors import Error
from .demo import run_demo
from .info import print_info
from .models import add_model_options, convert, show
from .options import positive
from .timing import add_time_options, time_model

_INTERRUPTED = 130  # What a shell reports after Ctrl-C.

_Command = Callable[[argparse.Namespace], None]


def _demo(options: argparse.Namespace) -> None:
    run_demo(options.data, options.epochs, options.device, download=not options.no_download)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("headrace", description="A small deep-learning runtime.")
    parser.add_argument("--version", action="version", version=f"headrace {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, run: _Command, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        added.set_defaults(run=run)
        return added

    command(
        "info", lambda _: print_info(), "print the version, instruction set, threads and devices"
    )
    add_time_options(command("time", time_model, "time each layer of a model"))
    add_model_options(command("show", show, "list a model's inputs, layers and outputs"))

    saving = command("convert", convert, "write a model as ONNX or as a model file")
    add_model_options(saving)
    saving.add_argument("target", metavar="TARGET", help="ends in .onnx or .safetensors")
    saving.add_argument(
        "--output", action="append", dest="outputs", metavar="NAME", help="default: all"
    )

    demo = command("demo", _demo, "train a small network on Fashion-MNIST")
    demo.add_argument("--data", type=Path, metavar="FOLDER", help="look here for the data first")
    demo.add_argument("--epochs", type=positive, default=10, help="default: 10")
    demo.add_argument("--device", default="cpu", help="cpu (the default), cuda, cuda:N or auto")
    demo.add_argument("--no-download", action="store_true", help="never use the network")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command line, and returns its exit status."""
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except BrokenPipeError:  # As after `| head`. The last flush would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Error as error:
        print(f"headrace: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("headrace: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0
