"""Values of your own for TensorBoard."""

from . import _arguments as arguments
from ._arguments import PathLike
from ._calls import check
from ._library import lib


def log_scalar(log_dir: PathLike, tag: str, value: float, step: int) -> None:
    """Logs a value for TensorBoard, in the event file in `log_dir` that `fit` also writes to.

    The folder is created if it is missing. Nothing is buffered, so there is nothing to close.
    """
    folder, name = arguments.path(log_dir, "log_dir"), arguments.text(tag, "tag")
    number = arguments.real(value, "value")
    check(lib.hr_log_scalar(folder, name, number, arguments.int64(step, "step")))
