"""Holds a decoder against ONNX Runtime, which is given its cache by hand."""

import numpy as np
from onnx_support import session_of

import headrace as hr


def check_decoder(path, architecture, steps=70):
    """On a prompt whose second row is padded on the left, and past the cache's first doubling."""
    session, decoder = session_of(path), hr.Decoder(hr.load(path))
    rng, mask = np.random.default_rng(0), np.int64([[1, 1, 1, 1, 1], [0, 0, 1, 1, 1]])
    example = architecture.examples()[1]
    cache = {name: past[:, :, :0] for name, past in example.items() if name.startswith("past")}
    for step in range(steps):
        new = mask.shape[1] if step == 0 else 1
        tokens = {"input_ids": rng.integers(3, 90, (2, new))}
        inputs = tokens | cache | {"attention_mask": mask}
        if "position_ids" in example:
            inputs["position_ids"] = (mask.cumsum(1) - mask)[:, -new:]
        expected, *presents = session.run(None, inputs)
        logits = decoder.run(tokens | ({"attention_mask": mask} if step == 0 else {}))["logits"]
        real = mask[:, -new:] == 1
        error = np.abs(logits.numpy() - expected)[real].max()
        assert error <= 1e-4 * np.abs(expected[real]).max(), f"at step {step}"
        cache = dict(zip(cache, presents, strict=True))
        mask = np.pad(mask, ((0, 0), (0, 1)), constant_values=1)
    return decoder
