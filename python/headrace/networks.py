"""The model library: AlexNet, VGG-16, ResNet-18 and ResNet-50.

`Graph.network` adds one to a graph of your own.
"""

from collections.abc import Iterable, Mapping

from . import _arguments as arguments
from ._arguments import PathLike
from ._library import lib, to_str
from .errors import FileError, FileMissingError, InvalidArgumentError
from .graph import Graph
from .model import Model

__all__ = ["create", "download", "names"]


def names() -> list[str]:
    """Lists the names of the library's networks."""
    return to_str(lib.hr_network_names()).split()


def create(
    network: str,
    num_classes: int = 1000,
    weights: "Mapping[str, object] | PathLike | None" = None,
    device: str = "cpu",
    seed: int = 0,
    image_shape: Iterable[int | str] = (3, 224, 224),
    precision: str = "float32",
) -> Model:
    """Creates a model of one of the library's networks.

    Its input is "image". Its output is "logits", or "features" with `num_classes=0`. `weights` is
    as in `Graph.network`. Without weights, the parameters are drawn from `seed`.
    """
    g = Graph()
    image = g.input("image", ("batch", *arguments.items(image_shape, "image_shape")))
    y = g.network(network, image, num_classes, weights)
    g.output("logits" if num_classes else "features", y)
    return Model(g, device, seed, precision)


def download(repository: str, revision: str | None = None) -> str:
    """Fetches the weights of a Hugging Face model, such as "timm/resnet18.a1_in1k".

    It returns their path in the hub's cache, and needs huggingface_hub, the extra "hub".
    """
    arguments.instance(repository, str, "repository")
    try:
        from huggingface_hub import errors, hf_hub_download
    except ImportError:
        raise FileError(f"to fetch {repository!r}, pip install huggingface_hub") from None
    try:
        return str(hf_hub_download(repository, "model.safetensors", revision=revision))
    except errors.HFValidationError as error:
        raise InvalidArgumentError(f"{repository!r} cannot name a repository: {error}") from error
    except Exception as error:  # Those of its HTTP client share no base with the hub's own.
        status = getattr(getattr(error, "response", None), "status_code", None)
        kind = FileMissingError if status in (401, 404) else FileError
        raise kind(f"cannot fetch model.safetensors of {repository!r}: {error}") from error
