"""Trains a small GPT to predict the next byte of a text, and then lets it write."""

import argparse
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import headrace as hr

BYTES, CONTEXT, LAYERS, HEADS = 256, 64, 3, 4


def attend(g: hr.Graph, x: hr.Value, width: int) -> hr.Value:
    qkv = g.reshape(g.dense(x, 3 * width, name="qkv"), (0, 0, 3, HEADS, width // HEADS))
    qkv = g.transpose(qkv, (2, 0, 3, 1, 4))  # (3, batch, heads, steps, features)
    seen = g.attention(qkv[0], qkv[1], qkv[2], causal=True)
    return g.dense(g.flatten(g.transpose(seen, (0, 2, 1, 3)), 2), width, name="attention_out")


def network(width: int) -> hr.Graph:
    g = hr.Graph()
    previous = g.input("previous", ("batch", "steps"), "uint8")
    positions = g.parameter("positions", (CONTEXT, width))[: g.shape(previous)[1]]
    x = g.embedding(previous, BYTES, width, name="embedding") + positions
    for layer in range(LAYERS):
        with g.scope(f"block{layer}"):
            x = x + attend(g, g.layer_norm(x, name="norm1"), width)
            hidden = g.gelu(g.dense(g.layer_norm(x, name="norm2"), 4 * width, name="hidden"))
            x = x + g.dense(hidden, width, name="hidden_out")
    logits = g.linear(g.layer_norm(x, name="norm"), g.parameter("embedding.weight"))
    g.initialize(["positions", "embedding.weight", "*_out.weight"], hr.init.normal(std=0.02))
    g.output("next_logits", logits[:, -1])
    g.output("loss", g.cross_entropy(logits, g.input("next", ("batch", "steps"), "uint8")))
    return g


def sample(model: hr.Model, prompt: bytes, count: int, temperature: float = 0.7) -> bytes:
    rng, text = np.random.default_rng(0), list(prompt)
    for _ in range(count):
        inputs = {"previous": np.array([text[-CONTEXT:]], np.uint8)}
        logits = model.run(inputs, ["next_logits"])["next_logits"].numpy()[0]
        # With Gumbel noise, the largest logit is a draw from their softmax.
        text.append(np.argmax(logits / temperature + rng.gumbel(size=BYTES)))
    return bytes(text)


def main(path: Path | None, prompt: str, width: int, epochs: int, device: str) -> None:
    text = np.frombuffer(path.read_bytes() if path else "".join(topics.values()).encode(), np.uint8)
    parts = hr.ArraySource({"previous": text[:-1], "next": text[1:]}).split(0.05, shuffle=False)
    train, held_out = (
        hr.Feeder(hr.WindowSource(part, CONTEXT, stride=CONTEXT), 16, shuffle=True, device=device)
        for part in parts
    )
    model, steps = hr.Model(network(width), device), epochs * len(train)
    trainer = hr.Trainer(
        model,
        hr.AdamW(lr=3e-3, betas=(0.9, 0.95), weight_decay=0.1),
        clip_grad_norm=1.0,
        schedule=hr.CosineSchedule(total_steps=steps, warmup_steps=steps // 20),
        param_groups=[hr.ParamGroup(["*.bias", "*norm*"], weight_decay=0.0)],
    )
    trainer.fit(train, epochs, validation=held_out, progress=True)
    print(f"validation loss {model.evaluate(held_out)['loss']:.3f}")
    print(sample(model, prompt.encode() or b"\n", 400).decode(errors="replace"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, nargs="?", help="by default, Python's own help topics")
    parser.add_argument("--prompt", default="The ")
    parser.add_argument("--width", type=int, default=128, help=f"a multiple of {HEADS}")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--device", default="cpu")
    try:
        main(**vars(parser.parse_args()))
    except (hr.Error, OSError) as error:
        sys.exit(str(error))
