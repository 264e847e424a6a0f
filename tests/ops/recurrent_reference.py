"""Recurrent layers in float64 numpy. Each function also gives `back`, its own backward pass.

Sequences are time-first here. A state is stacked: h alone, or h and c, on its first axis.
"""

import numpy as np
from op_references import sigmoid

# A step takes a = W_ih x + b_ih. Its `back` takes the new state's gradient, and gives those of a,
# the old state, W_hh and b_hh.


def plain_step(function, slope):
    def step(a, state, weight, bias):
        new = function(a + state[0] @ weight.T + bias)

        def back(dstate):
            ds = dstate[0] * slope(new)
            return ds, (ds @ weight)[None], ds.T @ state[0], ds.sum(0)

        return new[None], back

    return step


def lstm_step(a, state, weight, bias):
    h, c = state
    i, f, g, o = np.split(a + h @ weight.T + bias, 4, axis=1)
    i, f, g, o = sigmoid(i), sigmoid(f), np.tanh(g), sigmoid(o)
    new_c = f * c + i * g
    squashed = np.tanh(new_c)

    def back(dstate):
        dc = dstate[1] + dstate[0] * o * (1 - squashed**2)
        do = dstate[0] * squashed * o * (1 - o)
        ds = np.hstack([dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g**2), do])
        return ds, np.stack([ds @ weight, dc * f]), ds.T @ h, ds.sum(0)

    return np.stack([o * squashed, new_c]), back


def gru_step(reset_first):
    def step(a, state, weight, bias):
        (h,), cut = state, 2 * state.shape[-1]
        r, z = np.split(sigmoid(a[:, :cut] + h @ weight[:cut].T + bias[:cut]), 2, axis=1)
        before, after = (r, 1) if reset_first else (1, r)
        s = (before * h) @ weight[cut:].T + bias[cut:]
        n = np.tanh(a[:, cut:] + after * s)

        def back(dstate):
            dn = dstate[0] * (1 - z) * (1 - n**2)
            ds = dn * after
            through = ds @ weight[cut:]
            dr = through * h if reset_first else dn * s
            dgates = np.hstack([dr * r * (1 - r), dstate[0] * (h - n) * z * (1 - z)])
            dh = dstate[0] * z + through * before + dgates @ weight[:cut]
            dweight = np.vstack([dgates.T @ h, ds.T @ (before * h)])
            return np.hstack([dgates, dn]), dh[None], dweight, np.hstack([dgates, ds]).sum(0)

        return ((1 - z) * n + z * h)[None], back

    return step


STEPS = {
    "lstm": lstm_step,
    "gru": gru_step(reset_first=False),
    "gru_reset_first": gru_step(reset_first=True),
    "tanh": plain_step(np.tanh, lambda y: 1 - y**2),
    "relu": plain_step(lambda x: np.maximum(x, 0), lambda y: y > 0),
}


def sweep(step, x, valid, state, parameters, suffix):
    """One direction of one layer. `valid` is (steps, batch, 1)."""
    weight_ih, weight_hh = parameters["weight_ih" + suffix], parameters["weight_hh" + suffix]
    bias_ih, bias_hh = (
        parameters.get(name + suffix, np.zeros(len(weight_ih))) for name in ("bias_ih", "bias_hh")
    )
    a = x @ weight_ih.T + bias_ih
    y, tape = np.zeros((*x.shape[:2], state.shape[-1])), []
    for t in reversed(range(len(x))) if suffix.endswith("reverse") else range(len(x)):
        new, step_back = step(a[t], state, weight_hh, bias_hh)
        y[t], state = new[0] * valid[t], np.where(valid[t], new, state)
        tape.append((t, step_back))

    def back(dy, dstate):
        da, dweight, dbias = np.zeros_like(a), np.zeros_like(weight_hh), np.zeros_like(bias_hh)
        for t, step_back in reversed(tape):
            dnew = dstate.copy()
            dnew[0] += dy[t]
            da[t], dold, step_dweight, step_dbias = step_back(dnew * valid[t])
            dstate = np.where(valid[t], dold, dstate)
            dweight += step_dweight
            dbias += step_dbias
        gradients = {
            "weight_ih" + suffix: np.tensordot(da, x, ((0, 1), (0, 1))),
            "weight_hh" + suffix: dweight,
            "bias_ih" + suffix: da.sum((0, 1)),
            "bias_hh" + suffix: dbias,
        }
        return da @ weight_ih, dstate, gradients

    return y, state, back


def stack(kind, x, lengths, state, parameters, suffixes):
    """`suffixes` has a list for each layer, with the parameters' suffix for each direction."""
    valid = (np.arange(len(x))[:, None] < lengths)[..., None]
    x, final, backs = np.where(valid, x, 0), np.empty_like(state), []
    for layer in suffixes:
        outputs = []
        for suffix in layer:
            index = len(backs)
            y, final[:, index], sweep_back = sweep(
                STEPS[kind], x, valid, state[:, index], parameters, suffix
            )
            outputs.append(y)
            backs.append(sweep_back)
        x = np.concatenate(outputs, axis=-1)

    def back(dy, dfinal):
        dstate, gradients, directions = np.empty_like(state), {}, len(suffixes[0])
        for first in reversed(range(0, len(backs), directions)):
            parts, dy = np.split(dy, directions, axis=-1), 0
            for index, part in enumerate(parts, first):
                dx, dstate[:, index], found = backs[index](part, dfinal[:, index])
                dy, gradients = dy + dx, gradients | found
        return dy, dstate, gradients

    return x, final, back
