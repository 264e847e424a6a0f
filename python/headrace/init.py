"""Initializers, for `Graph.initialize`. The names, defaults and distributions are torch.nn.init's.

A weight's fan-in is the product of all its extents but the first, and its fan-out that of all but
the second.
"""

from collections.abc import Mapping

__all__ = [
    "constant",
    "kaiming_normal",
    "kaiming_uniform",
    "normal",
    "ones",
    "orthogonal",
    "trunc_normal",
    "uniform",
    "xavier_normal",
    "xavier_uniform",
    "zeros",
]


class Initializer:
    """How a parameter's initial values are drawn. The functions of `headrace.init` return one."""

    __slots__ = ("_name", "_settings")
    _name: str
    _settings: Mapping[str, float | str]

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._settings.items())
        return f"init.{self._name}({settings})"


def _initializer(name: str, **settings: float | str) -> Initializer:
    initializer = Initializer()
    initializer._name, initializer._settings = name, settings
    return initializer


def constant(val: float) -> Initializer:
    """Sets every element to `val`."""
    return _initializer("constant", val=val)


def zeros() -> Initializer:
    """Sets every element to 0."""
    return constant(0.0)


def ones() -> Initializer:
    """Sets every element to 1."""
    return constant(1.0)


def uniform(a: float = 0.0, b: float = 1.0) -> Initializer:
    """Draws from the uniform distribution between `a` and `b`."""
    return _initializer("uniform", a=a, b=b)


def normal(mean: float = 0.0, std: float = 1.0) -> Initializer:
    """Draws from the normal distribution with this mean and standard deviation."""
    return _initializer("normal", mean=mean, std=std)


def trunc_normal(
    mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> Initializer:
    """Draws from a normal distribution cut to `[a, b]`. The bounds are not multiples of `std`."""
    return _initializer("trunc_normal", mean=mean, std=std, a=a, b=b)


def xavier_uniform(gain: float = 1.0) -> Initializer:
    """Uniform around 0, with the standard deviation `gain * sqrt(2 / (fan_in + fan_out))`."""
    return _initializer("xavier_uniform", gain=gain)


def xavier_normal(gain: float = 1.0) -> Initializer:
    """Normal around 0, with the standard deviation `gain * sqrt(2 / (fan_in + fan_out))`."""
    return _initializer("xavier_normal", gain=gain)


def kaiming_uniform(
    a: float = 0.0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Initializer:
    """Uniform around 0, with the standard deviation `gain / sqrt(fan)`.

    Args:
        a: The negative slope of "leaky_relu".
        mode: Which fan: "fan_in" or "fan_out".
        nonlinearity: Decides the gain: "leaky_relu", "relu", "tanh", "selu", "sigmoid" or "linear".
    """
    return _initializer("kaiming_uniform", a=a, mode=mode, nonlinearity=nonlinearity)


def kaiming_normal(
    a: float = 0.0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Initializer:
    """Normal around 0, with the arguments and the standard deviation of `kaiming_uniform`."""
    return _initializer("kaiming_normal", a=a, mode=mode, nonlinearity=nonlinearity)


def orthogonal(gain: float = 1.0) -> Initializer:
    """`gain` times a matrix whose rows are orthonormal, or its columns if those are fewer.

    The axes after the first are merged into the columns.
    """
    return _initializer("orthogonal", gain=gain)
