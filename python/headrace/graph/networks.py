"""The model library's networks, as parts of a graph."""

import os
from collections.abc import Mapping

from .. import _arguments as arguments
from .._arguments import PathLike
from .._calls import create
from .._ctrl_c import cancellable
from .._library import NULL, CData, lib, new_struct
from ..batch import map_handle
from .builder import Builder
from .value import Value


def _weights_handle(weights: object) -> CData:
    if isinstance(weights, str | bytes | os.PathLike):
        path = arguments.path(weights, "weights")
        return create("hr_tensor_map", cancellable(lib.hr_tensor_map_read_safetensors), path)
    return NULL if weights is None else map_handle(weights, "weights")


class Networks(Builder):
    __slots__ = ()

    def network(
        self,
        network: str,
        x: Value,
        num_classes: int = 1000,
        weights: "Mapping[str, object] | PathLike | None" = None,
        *,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """Adds a network of the model library, and returns its logits.

        Args:
            network: One of `networks.names()`.
            x: Images of shape (batch, channels, height, width).
            num_classes: The number of logits. With 0, the last layer is left out, and the result is
                the features that it would take.
            weights: A safetensors file or a mapping with all the network's parameters, under
                torchvision's names. The weights of a deeper network are refused, and other extra
                entries are ignored.
            name: A prefix for the names of the layers and their parameters.
            reuse: Whether to share the parameters of the earlier network of this name.
        """
        texts = {
            "network": arguments.text(network, "network"),
            "name": arguments.optional_text(name, "name"),
        }
        call = new_struct(
            "hr_network_call",
            x=self._own(arguments.instance(x, Value, "x"))._id,
            num_classes=arguments.int64(num_classes, "num_classes"),
            reuse=arguments.flag(reuse, "reuse"),
            **texts,
        )
        return self._add(lib.hr_graph_network, call, _weights_handle(weights))
