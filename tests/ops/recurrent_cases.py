"""Recurrent layers with seeded arrays: as Headrace models, and by the float64 reference."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import recurrent_reference

import headrace as hr

# Each kind's op, attributes and number of gates.
KINDS = {
    "lstm": ("lstm", {}, 4),
    "gru": ("gru", {}, 3),
    "gru_reset_first": ("gru", {"linear_before_reset": False}, 3),
    "tanh": ("rnn", {}, 1),
    "relu": ("rnn", {"nonlinearity": "relu"}, 1),
}
ALGORITHMS = ("fused", "unfused")
TOLERANCE = 1e-5

# Sizes at which kernels change their path, as keywords of Layer.
LANDMARKS = {
    "batch 1": {"batch": 1, "steps": 9, "features": 19, "hidden": 37},
    "one step of batch 1": {"batch": 1, "steps": 1, "features": 70, "hidden": 67},
    "batch 1, wide": {"batch": 1, "steps": 3, "features": 33, "hidden": 261},
    "hidden past 64": {"batch": 7, "steps": 4, "features": 65, "hidden": 67, "ragged": True},
    "hidden past 128": {"batch": 15, "steps": 3, "features": 5, "hidden": 131, "ragged": True},
    "hidden past 512": {"batch": 3, "steps": 2, "features": 9, "hidden": 517},
    "whole vectors": {"batch": 16, "steps": 3, "features": 32, "hidden": 64},
    "many features": {"batch": 5, "steps": 2, "features": 1031, "hidden": 9},
    "many rows": {"batch": 37, "steps": 13, "hidden": 19, "bidirectional": True},
    "many ragged rows": {"batch": 67, "steps": 17, "bidirectional": True, "ragged": True},
    "many rows, time first": {"batch": 41, "steps": 23, "batch_first": False, "ragged": True},
    "many sequences": {"batch": 431, "steps": 2, "ragged": True},
    "many steps": {"batch": 1, "steps": 421, "hidden": 5},
}


@dataclass(frozen=True)
class Layer:
    """The model has the layer "r", and a "score": each of `scored` times its seed, summed."""

    kind: str
    batch: int = 3
    steps: int = 5
    features: int = 4
    hidden: int = 7
    num_layers: int = 1
    bidirectional: bool = False
    bias: bool = True
    batch_first: bool = True
    ragged: bool = False  # Has lengths, and NaN in the padding.
    given: str = "hc"  # The initial states that are inputs.
    scored: str = "yhc"
    dropout: float = 0

    @property
    def states(self):
        return "hc" if self.kind == "lstm" else "h"

    @property
    def outputs(self):
        return ["y", *self.states]

    @property
    def suffixes(self):
        directions = ("", "_reverse")[: 1 + self.bidirectional]
        return [[f"_l{layer}{end}" for end in directions] for layer in range(self.num_layers)]

    @property
    def state_shape(self):
        return self.num_layers * (1 + self.bidirectional), self.batch, self.hidden

    @property
    def attributes(self):
        """Those that PyTorch's layers take too."""
        names = "num_layers", "bidirectional", "bias", "batch_first", "dropout"
        return {"hidden_size": self.hidden} | {name: getattr(self, name) for name in names}

    def relaid(self, sequences):
        """From time-first to this layer's layout, or back."""
        return sequences.swapaxes(0, 1) if self.batch_first else sequences

    def generator(self, purpose):
        return np.random.default_rng(zlib.crc32(f"{self} {purpose}".encode()))

    def uniform(self, purpose, *shape, bound=1):
        return self.generator(purpose).uniform(-bound, bound, shape).astype(np.float32)

    @cached_property
    def lengths(self):
        """If ragged: unsorted, with a zero among three or more."""
        if not self.ragged:
            return np.full(self.batch, self.steps)
        rng = self.generator("lengths")
        lengths = rng.integers(min(1, self.steps), self.steps + 1, self.batch)
        if self.batch > 2:
            lengths[rng.integers(self.batch)] = 0
        return lengths

    @cached_property
    def padding(self):
        return self.relaid(np.arange(self.steps)[:, None] >= self.lengths)

    @cached_property
    def inputs(self):
        x = self.uniform("x", *self.padding.shape, self.features)
        x[self.padding] = np.nan
        names = [f"{name}0" for name in self.states if name in self.given]
        states = {name: self.uniform(name, *self.state_shape) for name in names}
        return {"x": x, **states} | ({"lengths": self.lengths} if self.ragged else {})

    @cached_property
    def parameters(self):
        rows, shapes = KINDS[self.kind][2] * self.hidden, {}
        for index, layer in enumerate(self.suffixes):
            features = len(layer) * self.hidden if index else self.features
            for suffix in layer:
                shapes["weight_ih" + suffix] = rows, features
                shapes["weight_hh" + suffix] = rows, self.hidden
                if self.bias:
                    shapes["bias_ih" + suffix] = shapes["bias_hh" + suffix] = (rows,)
        return {
            f"r.{name}": self.uniform(name, *shape, bound=shape[-1] ** -0.5)
            for name, shape in shapes.items()
        }

    @cached_property
    def seeds(self):
        """The score's gradient with respect to each output. y's is not zero in the padding."""
        shapes = dict.fromkeys(self.states, self.state_shape)
        shapes["y"] = (*self.padding.shape, (1 + self.bidirectional) * self.hidden)
        return {k: self.uniform(f"d{k}", *v) * (k in self.scored) for k, v in shapes.items()}

    @property
    def variables(self):
        """All that has a gradient."""
        return {k: v for k, v in self.inputs.items() if k != "lengths"} | self.parameters

    def add_to(self, g, algorithm):
        """Declares the inputs and outputs, and gives the latter."""
        axes = ("batch", "steps") if self.batch_first else ("steps", "batch")
        x = g.input("x", (*axes, self.features))
        lengths = g.input("lengths", ("batch",), "int64") if self.ragged else None
        shape = self.state_shape[0], "batch", self.hidden
        state = [g.input(f"{k}0", shape) if k in self.given else None for k in self.states]
        op, own, _ = KINDS[self.kind]
        y, final = getattr(g, op)(
            x,
            lengths=lengths,
            state=state if op == "lstm" else state[0],
            algorithm=algorithm,
            name="r",
            **self.attributes,
            **own,
        )
        outputs = dict(zip(self.outputs, (y, *final) if op == "lstm" else (y, final), strict=True))
        for name, value in outputs.items():
            g.output(name, value)
        return outputs

    def model(self, device, algorithm="fused"):
        g = hr.Graph()
        outputs = self.add_to(g, algorithm)
        terms = [g.sum(v * self.seeds[k]) for k, v in outputs.items() if k in self.scored]
        g.output("score", sum(terms[1:], terms[0]))
        model = hr.Model(g, device=device)
        model.load_parameters(self.parameters)
        return model

    def reference(self, replaced=None):
        """The outputs, and a function that gives the score's gradients."""
        arrays = {k: np.asarray(v, float) for k, v in (self.variables | (replaced or {})).items()}
        state = np.stack([arrays.get(f"{k}0", np.zeros(self.state_shape)) for k in self.states])
        parameters = {name.removeprefix("r."): arrays[name] for name in self.parameters}
        y, final, back = recurrent_reference.stack(
            self.kind, self.relaid(arrays["x"]), self.lengths, state, parameters, self.suffixes
        )

        def gradients():
            dfinal = np.stack([self.seeds[name] for name in self.states], dtype=float)
            dx, dstate, found = back(self.relaid(self.seeds["y"]), dfinal)
            found = {f"r.{name}": value for name, value in found.items()} | {"x": self.relaid(dx)}
            found |= {f"{name}0": value for name, value in zip(self.states, dstate, strict=True)}
            return {name: found[name] for name in self.variables}

        return dict(zip(self.outputs, (self.relaid(y), *final), strict=True)), gradients


def random_layers(kind, count):
    for seed in range(count):
        rng = np.random.default_rng([zlib.crc32(kind.encode()), seed])
        layer = Layer(
            kind,
            batch=int(rng.choice([1, 2, 3, 5, 9, 13])),
            steps=int(rng.choice([1, 2, 3, 7])),
            features=int(rng.choice([1, 3, 11, 21])),
            hidden=int(rng.choice([1, 3, 7, 15, 17, 35])),
            num_layers=int(rng.choice([1, 1, 2, 3])),
            bidirectional=rng.random() < 0.5,
            bias=rng.random() < 0.75,
            batch_first=rng.random() < 0.5,
            ragged=rng.random() < 0.6,
            given=str(rng.choice(["hc", "hc", "h", "c", ""])),
        )
        yield replace(layer, scored=str(rng.choice(["yhc", "yhc", *layer.outputs])))


def assert_all_close(found, expected, context=""):
    """Each array's worst error is within TOLERANCE of its largest expected value."""
    assert set(found) == set(expected), context
    for name, tensor in found.items():
        actual, wanted = tensor.numpy(), np.asarray(expected[name], float)
        assert (actual.shape, actual.dtype) == (wanted.shape, np.float32), f"{name} of {context}"
        error, scale = np.abs(actual - wanted).max(initial=0), np.abs(wanted).max(initial=0)
        assert error <= TOLERANCE * scale, f"{name} is off by {error:.3g} in {scale:.3g}: {context}"


def assert_same_bits(found, expected):
    assert list(found) == list(expected)
    for name, tensor in found.items():
        np.testing.assert_array_equal(tensor.numpy(), expected[name].numpy(), name)
