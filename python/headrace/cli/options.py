"""Readers of the command line's values."""

import argparse
import re


def _whole(text: str, least: int) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def positive(text: str) -> int:
    return _whole(text, 1)


def count(text: str) -> int:
    return _whole(text, 0)


def named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    """Of "image=1,3,224,224" or "1x3x224x224". The name may be empty."""
    name, _, extents = text.rpartition("=")
    return name, tuple(positive(part.strip()) for part in re.split("[,x]", extents.strip("()[]")))


def named_file(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=FILE")
    return name, path
