"""ONNX Loops that spell out a recurrent layer, by default in the way that Keras 3 exports one."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper
from onnx_support import describe, make_model, node, normal

FEATURES, HIDDEN = 3, 4
GATES = {"lstm": 4, "gru": 3, "gru_reset_first": 3, "tanh": 1, "relu": 1}
FLOAT, INT32, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT32, onnx.TensorProto.INT64


class Nodes(list):
    """`nodes.Add(a, b)` appends a node and gives its output. Numbers become constants."""

    def __init__(self, prefix):
        super().__init__()
        self.prefix = prefix

    def named(self, x):
        if isinstance(x, str):
            return x
        value = np.float32(x) if isinstance(x, float) else np.asarray(x)
        return self.Constant(value=onnx.numpy_helper.from_array(np.asarray(value)))

    def __getattr__(self, op):
        def add(*inputs, outputs=None, **attributes):
            inputs = [self.named(x) for x in inputs]
            names = [f"{self.prefix}{len(self)}_{index}" for index in range(outputs or 1)]
            self.append(node(op, inputs, names, **attributes))
            return names if outputs else names[0]

        return add


@dataclass(frozen=True)
class Spelled:
    """Its outputs are "y", (batch, steps, HIDDEN), the loop's final states, and a "loss"."""

    kind: str = "gru"
    style: str = "keras"  # Or "gemm": another order and grouping, and weights that are no states.
    steps: int | str = "steps"
    mask: str = ""  # What a masked step gives: "last" or "zeros".
    order: str = ""  # "flipped" before the loop, or counted "down" in it.
    bounded: bool = True  # Whether the Loop has a count as well as a condition.
    copied: bool = False  # Whether weights that are states go on through an Identity.
    fault: str = ""  # What makes it no such layer.
    uses: int = 1  # How many loops there are, one after the other, with the same weights.

    @property
    def states(self):
        return ["h", "c"][: 1 + (self.kind == "lstm")] + ["last"] * bool(self.mask)

    def weights(self):
        rng, width = np.random.default_rng(0), GATES[self.kind] * HIDDEN
        shapes = {"W": (FEATURES, width), "R": (HIDDEN, width)}
        if self.style == "gemm":
            shapes = {name: shape[::-1] for name, shape in shapes.items()}
        shapes["B"] = (2, width) if self.kind == "gru" else (width,)
        return {name: normal(rng, *shape, scale=0.5) for name, shape in shapes.items()}

    def example(self, batch, steps):
        rng = np.random.default_rng(steps)
        inputs = {"x": normal(rng, batch, steps, FEATURES)}
        inputs |= {f"{state}0": normal(rng, batch, HIDDEN) for state in self.states}
        if self.mask:
            inputs["mask"] = rng.random((steps, batch, 1)) < 0.6
            inputs["mask"][:, 0] = batch == 1
        return inputs

    def cell(self, n, x, state, w):
        """The next states, and one of the gates."""
        h, gates, gemm = state["h"], GATES[self.kind], self.style == "gemm"

        def product(source, weight, bias=None):
            if gemm:
                return n.Gemm(source, weight, *([bias] if bias else []), transB=1)
            return n.Add(n.MatMul(source, weight), bias) if bias else n.MatMul(source, weight)

        def columns(x, first, last):
            return n.Slice(x, [0, first * HIDDEN], [2**31 - 1, last * HIDDEN], [0, 1])

        def gate_weights(first, last):
            return n.Slice(w["R"], [first * HIDDEN], [last * HIDDEN], [0 if gemm else 1])

        if self.fault == "scaled weight":
            w = w | {"R": n.Mul(w["R"], 0.5)}
        if self.fault == "tied gates":
            w = w | {"R": n.Concat(gate_weights(0, 2), gate_weights(0, 1), axis=1)}
        if gates != 3:
            if gemm:
                sums = product(n.Concat(h, x, axis=1), n.Concat(w["R"], w["W"], axis=1), w["B"])
            else:
                sums = n.Add(n.Add(product(x, w["W"]), product(h, w["R"])), w["B"])
            if gates == 1:
                return {"h": getattr(n, self.kind.title())(sums)}, sums
            i, f, g, o = n.Split(sums, axis=1, outputs=4)
            i, f, g, o = n.Sigmoid(i), n.Sigmoid(f), n.Tanh(g), n.Sigmoid(o)
            c = n.Add(n.Mul(g, i), n.Mul(state["c"], f))
            return {"h": n.Mul(o, n.Tanh(state["c"] if self.fault == "old c" else c)), "c": c}, o

        biases = [w["B"], None]
        if self.kind == "gru":
            biases = [n.Squeeze(row, [0]) for row in n.Split(w["B"], axis=0, outputs=2)]
        from_x = n.Split(product(x, w["W"], biases[0]), axis=-1, outputs=3)
        from_h = product(h, w["R"] if self.kind == "gru" else gate_weights(0, 2), biases[1])
        z = n.Sigmoid(n.Add(from_x[0], columns(from_h, 0, 1)))
        r = n.Add(columns(from_h, 1, 2), from_x[1])
        r = n.HardSigmoid(r) if self.fault == "hard gate" else n.Sigmoid(r)
        if self.kind == "gru":
            reset = n.Mul(r, columns(from_h, 2, 3))
        else:
            reset = product(n.Mul(r, h), gate_weights(2, 3))
        new = n.Tanh(n.Add(from_x[2], reset))
        if gemm:
            return {"h": n.Add(n.Mul(n.Sub(h, new), z), new)}, z
        rest = n.Sub(0.9 if self.fault == "leak" else 1.0, r if self.fault == "other gate" else z)
        return {"h": n.Add(n.Mul(z, h), n.Mul(rest, new))}, z

    def body(self, prefix, sequence, count):
        n, weights = Nodes(prefix), self.weights()
        carried = weights if self.style == "keras" else {}
        given = {"step": np.int64(0), "go": np.True_, "time": np.int32(0)}
        given |= dict.fromkeys(self.states, np.zeros((1, HIDDEN), np.float32)) | carried
        own = {name: prefix + name for name in given}
        time = n.Add(own["time"], np.int32(2 if self.fault == "stride" else 1))
        index = np.int32(0) if self.fault == "one row" else own["time"]
        if self.order == "down":
            index = n.Sub(n.Sub(count, np.int32(1)), index)
        w = {name: own.get(name, name) for name in weights}
        new, gate = self.cell(n, n.Gather(sequence, index), own, w)
        y = gate if self.fault == "stacked gate" else new["h"]
        if self.mask:
            live = n.Gather("mask", index)

            def chosen(a, b):
                if self.style == "gemm":
                    return n.Where(live, a, b)
                kept = n.Mul(b, n.Cast(n.Not(live), to=FLOAT))
                return n.Add(n.Mul(n.Cast(live, to=FLOAT), a), kept)

            filler = own["last"] if self.mask == "last" else n.ConstantOfShape(n.Shape("h0"))
            y = new["last"] = chosen(y, filler)
            for name in self.states[: 1 if self.fault == "unmasked c" else -1]:
                new[name] = chosen(new[name], own[name])
        limit = n.Cast(n.Sub(count, np.int32(1)) if self.fault == "short" else count, to=FLOAT)
        go = n.And(*(n.Less(n.Cast(x, to=FLOAT), limit) for x in (own["step"], time)))
        if self.fault == "early exit":
            go = n.And(go, n.Less(n.ReduceMax(new["h"], keepdims=0), 0.5))
        results = [go, time, *(new[name] for name in self.states)]
        results += [n.Identity(own[name]) if self.copied else own[name] for name in carried]
        if self.fault == "decay":
            results[-2] = n.Mul(own["R"], 0.9)
        results.append(n.Identity(y))
        inputs = [
            describe(own[name], x, (None, HIDDEN) if name in self.states else None)
            for name, x in given.items()
        ]
        return helper.make_graph(n, "body", inputs, [onnx.ValueInfoProto(name=x) for x in results])

    def model(self):
        n, weights = Nodes("outer"), self.weights()
        x = n.Transpose("x", perm=[1, 0, 2])
        count = n.Cast(n.Gather(n.Shape(x), 0), to=INT32)
        if self.order == "flipped":
            lengths = n.Expand(n.Gather(n.Shape(x), [0]), n.Gather(n.Shape(x), [1]))
            x = n.ReverseSequence(x, lengths, batch_axis=1, time_axis=0)
        states = [f"{state}0" for state in self.states]
        carried = list(weights) if self.style == "keras" else []
        for use in range(self.uses):
            time, *results, y = n.Loop(
                n.Cast(count, to=INT64) if self.bounded else "",
                n.Less(0.0, n.Cast(count, to=FLOAT)),
                np.int32(0),
                *states,
                *carried,
                body=self.body(f"body{use}_", x, count),
                outputs=2 + len(states) + len(carried),
                name=f"loop{use}",
            )
            states = results[: len(states)]
        totals = [n.ReduceSumSquare(value, keepdims=0) for value in (y, *states)]
        outputs = {"y": n.Transpose(y, perm=[1, 0, 2]), "time": time, "loss": n.Sum(*totals)}
        outputs |= dict(zip(self.states, states, strict=True))
        n += [node("Identity", [value], [name]) for name, value in outputs.items()]
        shapes = {f"{state}0": ("batch", HIDDEN) for state in self.states}
        shapes |= {"x": ("batch", self.steps, FEATURES), "mask": (self.steps, "batch", 1)}
        return make_model(n, self.example(1, 1), weights, outputs, opset=15, shapes=shapes)
