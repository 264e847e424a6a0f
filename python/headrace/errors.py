"""The exceptions. Each derives from `Error` and from the built-in that fits."""


class Error(Exception):
    """The base of everything that Headrace raises."""


class InvalidArgumentError(Error, ValueError):
    """An argument has an invalid value."""


class ArgumentTypeError(InvalidArgumentError, TypeError):
    """An argument is a Python object of the wrong type."""


class DLPackError(InvalidArgumentError, BufferError):
    """A tensor cannot be exchanged through DLPack in the way that was asked for."""


class ShapeError(Error, ValueError):
    """Shapes do not fit together."""


class DTypeError(Error, TypeError, ValueError):
    """An element type is not the one needed."""


class UnknownNameError(Error, KeyError, ValueError):
    """A name is unknown, missing or taken."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would put the whole message in quotes.


class OutOfRangeError(Error, IndexError, ValueError):
    """A label, length or position is out of range."""


class SizeOverflowError(Error, OverflowError, ValueError):
    """A size or another integer is too large to be represented."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class FileError(Error, OSError):
    """A file could not be opened, read or written."""


class FileMissingError(FileError, FileNotFoundError):
    """A file does not exist."""


class FormatError(Error, ValueError):
    """A file is truncated or corrupt, or exceeds a limit of its format's reader."""


class DeviceError(Error, RuntimeError):
    """A device is unavailable, or has failed."""


class StateError(Error, RuntimeError):
    """The object cannot be used now: it was closed, superseded, or inherited through fork."""


class NonFiniteError(Error, FloatingPointError):
    """A training step's loss or gradient has a NaN or an infinity. Its update was skipped."""


class InternalError(Error, RuntimeError):
    """A bug in Headrace."""
