"""The `headrace` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..errors import Error
from .demo import run_demo
from .info import print_info

_INTERRUPTED = 130  # What a shell reports after Ctrl-C.


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("headrace", description="A small deep-learning runtime.")
    parser.add_argument("--version", action="version", version=f"headrace {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="print the version, instruction set, threads and devices")
    demo = commands.add_parser("demo", help="train a small network on Fashion-MNIST")
    demo.add_argument("--data", type=Path, metavar="FOLDER", help="look here for the data first")
    demo.add_argument("--epochs", type=_positive, default=10, help="default: 10")
    demo.add_argument("--device", default="cpu", help="cpu (the default), cuda, cuda:N or auto")
    demo.add_argument("--no-download", action="store_true", help="never use the network")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command line, and returns its exit status."""
    options = _parser().parse_args(arguments)
    try:
        if options.command == "info":
            print_info()
        else:
            run_demo(options.data, options.epochs, options.device, download=not options.no_download)
    except Error as error:
        print(f"headrace: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("headrace: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0
