"""Labelled pictures from a folder for each class, which Pillow decodes."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from .. import _arguments as arguments
from .._arguments import PathLike
from .._arrays import Array
from ..errors import FileError, FileMissingError, FormatError, InvalidArgumentError
from ..runtime import get_num_threads
from .callbacks import IndexedSource

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "PPM", "TIFF")
# Phones save photographs in these, which Pillow cannot decode.
_HEIF = (".heic", ".heif")
_CHANNELS = {"RGB": 3, "L": 1}
_LONGEST_SIDE = 16_384


class ImageFolderSource(IndexedSource):
    """The pictures under `root`, which has a folder for each class. It needs `headrace[images]`.

    A batch has "image", uint8 (batch, channels, height, width), and "label", int64 (batch,). Each
    picture is turned upright, scaled to cover `size`, and cropped around its centre. It is read
    when its batch is made, so one that cannot be read raises then, with its path.

    Args:
        root: The folder. Hidden files and folders, and files of other kinds, are skipped.
        size: (height, width), or one number for both. At most 16,384.
        mode: "RGB" for three channels, or "L" for one of grey.
        threads: How many pictures are decoded at once. The default is `get_num_threads()`.
    """

    classes: list[str]
    """The folders' names, sorted. A label is a position in this list."""
    paths: list[Path]
    """The file of each row."""
    labels: Array
    """The label of each row."""

    def __init__(
        self,
        root: PathLike,
        size: int | tuple[int, int],
        mode: str = "RGB",
        threads: int | None = None,
    ) -> None:
        shape = _image_shape(size, mode)
        threads = get_num_threads() if threads is None else arguments.int32(threads, "threads")
        if threads < 1:
            raise InvalidArgumentError(f"threads must be at least 1, not {threads}")
        arguments.path(root, "root")

        found = _find_classes(Path(root).absolute())
        self.classes = list(found)
        self.paths = [path for paths in found.values() for path in paths]
        counts = [len(paths) for paths in found.values()]
        self.labels = np.repeat(np.arange(len(found), dtype=np.int64), counts)
        fill = functools.partial(_fill, self.paths, self.labels, mode, threads)
        super().__init__({"image": (shape, "uint8"), "label": ((), "int64")}, len(self.paths), fill)

    @staticmethod
    def read_image(path: PathLike, size: int | tuple[int, int], mode: str = "RGB") -> Array:
        """One picture as a source would deliver it: uint8 (channels, height, width).

        Use it to prepare a new picture for a model that was trained on a source with this `size`
        and `mode`.
        """
        image = np.empty(_image_shape(size, mode), np.uint8)
        arguments.path(path, "path")
        _formats()  # Says so if Pillow is missing.
        _read(mode, Path(path), image)
        return image

    def _details(self) -> list[str]:
        return [*super()._details(), f"{len(self.classes)} classes"]


def _image_shape(size: int | tuple[int, int], mode: str) -> tuple[int, int, int]:
    sides = arguments.int64s(size, "size")
    if len(sides) not in (1, 2) or not all(1 <= side <= _LONGEST_SIDE for side in sides):
        raise InvalidArgumentError(
            f"size must be one number or (height, width), from 1 to {_LONGEST_SIDE}, not {size}"
        )
    if arguments.instance(mode, str, "mode") not in _CHANNELS:
        raise InvalidArgumentError(f"mode must be 'RGB' or 'L', not {mode!r}")
    return _CHANNELS[mode], sides[0], sides[-1]


@functools.cache
def _formats() -> dict[str, str]:
    """{extension: format}, of those that this build of Pillow has."""
    try:
        from PIL import Image
    except ImportError as error:
        raise ImportError(
            "ImageFolderSource needs Pillow: pip install 'headrace[images]'"
        ) from error
    return {
        suffix: kind for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS
    }


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            shown = [e for e in entries if not e.name.startswith(".") and e.name != "__MACOSX"]
    except OSError as error:
        kind = FileMissingError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"the folder {folder} cannot be listed: {error.strerror}") from error
    return sorted(shown, key=lambda entry: entry.name)


def _pictures_under(folder: Path, extensions: Collection[str]) -> Iterator[Path]:
    for entry in _visible(folder):
        path = folder / entry.name
        if entry.is_dir(follow_symlinks=False):
            yield from _pictures_under(path, extensions)
        elif path.suffix.lower() in extensions:
            yield path


def _find_classes(root: Path) -> dict[str, list[Path]]:
    extensions = _formats()
    names = [entry.name for entry in _visible(root) if entry.is_dir()]
    if not names:
        raise InvalidArgumentError(f"{root} has no folders, but needs one for each class")
    found = {name: list(_pictures_under(root / name, {*extensions, *_HEIF})) for name in names}
    if heif := {path for paths in found.values() for path in paths if path.suffix.lower() in _HEIF}:
        warnings.warn(
            f"HEIC pictures cannot be read, and are skipped: {len(heif)} of them, such as "
            f"{min(heif)}. Convert them to JPEG",
            stacklevel=3,
        )
        found = {name: [p for p in paths if p not in heif] for name, paths in found.items()}
    for name, paths in found.items():
        if not paths:
            kinds = ", ".join(_FORMATS)
            raise InvalidArgumentError(f"the folder {root / name} has no pictures ({kinds})")
    return found


def _fill(
    paths: list[Path], labels: Array, mode: str, threads: int, rows: Array, slot: dict[str, Array]
) -> None:
    slot["label"][:] = labels[rows]
    # Pillow lets go of the GIL while it decodes and resizes. Threads that last for one batch cost
    # little beside that, and leave nothing to close or to lose in a fork.
    with ThreadPoolExecutor(threads, "headrace-images") as pool:
        list(pool.map(functools.partial(_read, mode), [paths[row] for row in rows], slot["image"]))


def _read(mode: str, path: Path, out: Array) -> None:
    try:
        out[:] = np.atleast_3d(_decode(path, mode, *out.shape[1:])).transpose(2, 0, 1)
    except Exception as error:  # Pillow's decoders raise many types.
        kind: type[Exception] = FormatError
        if isinstance(error, OSError) and error.errno is not None:
            kind = FileMissingError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"the picture {path} cannot be read: {error}") from error


def _decode(path: Path, mode: str, height: int, width: int) -> Array:
    from PIL import Image, ImageOps

    formats = list(dict.fromkeys(_formats().values()))
    # Given a path, Pillow maps an uncompressed file, and then garbles a TIFF that lies on its side.
    with path.open("rb") as stream, Image.open(stream, formats=formats) as file:
        # A large JPEG decodes much faster at a fraction of its size. Twice the result stays sharp.
        file.draft(None, (2 * max(height, width),) * 2)
        ImageOps.exif_transpose(file, in_place=True)
        image: Image.Image = file
        if image.mode.startswith("I;16"):  # Converting would clip these at 255.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        elif image.mode in ("I", "F"):
            raise ValueError("its pixels have no fixed range to scale to 8 bits")
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        fitted = ImageOps.fit(image.convert(mode), (width, height), Image.Resampling.BILINEAR)
    return np.asarray(fitted)
