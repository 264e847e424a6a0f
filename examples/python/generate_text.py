"""Continues a text with DistilGPT2. It needs tokenizers and huggingface_hub."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import headrace as hr

FILES = ["config.json", "model.safetensors", "tokenizer.json"]
SWAP = (0, 2, 1, 3)  # Between (batch, steps, heads, features) and (batch, heads, steps, features).


def gpt2(config: dict, weights: dict[str, hr.Tensor]) -> hr.Graph:
    """From new tokens and each layer's past keys and values to the next token's logits."""
    g, width, heads = hr.Graph(), config["n_embd"], config["n_head"]

    def weight(name: str) -> hr.Value:
        return g.parameter(name, value=weights[f"transformer.{name}"])

    def dense(x: hr.Value, name: str) -> hr.Value:
        return x @ weight(f"{name}.weight") + weight(f"{name}.bias")

    def norm(x: hr.Value, name: str) -> hr.Value:
        normal = g.layer_norm(x, elementwise_affine=False)
        return normal * weight(f"{name}.weight") + weight(f"{name}.bias")

    def cached(new: hr.Value, name: str) -> hr.Value:
        past = g.input(f"past.{name}", ("batch", heads, "past", width // heads))
        g.output(f"present.{name}", present := g.concat([past, new], axis=2))
        return present

    words = weight("wte.weight")
    tokens = g.input("input_ids", ("batch", "new"), "int64")
    positions = g.input("position_ids", ("batch", "new"), "int64")  # The decoder counts them.
    first = g.take(positions, 0, axis=1)
    x = g.take(words, tokens) + g.take(weight("wpe.weight"), positions)
    for layer in range(config["n_layer"]):
        joint = dense(norm(x, f"h.{layer}.ln_1"), f"h.{layer}.attn.c_attn")
        by_head = g.transpose(g.reshape(joint, (0, 0, 3 * heads, -1)), SWAP)
        query, key, value = g.split(by_head, parts=3, axis=1)
        key, value = cached(key, f"{layer}.key"), cached(value, f"{layer}.value")
        seen = g.attention(query, key, value, causal=True, causal_offset=first)
        x = x + dense(g.flatten(g.transpose(seen, SWAP), 2), f"h.{layer}.attn.c_proj")
        y = dense(norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc")
        y = 0.5 * y * (1 + g.tanh(0.7978845608 * (y + 0.044715 * y**3)))
        x = x + dense(y, f"h.{layer}.mlp.c_proj")
    g.output("logits", g.linear(norm(g.slice(x, 1, -1), "ln_f"), words))
    return g


def generate(model: hr.Model, prompt: list[int], count: int, temperature: float) -> Iterator[int]:
    decoder, rng, new = hr.Decoder(model), np.random.default_rng(), prompt
    for _ in range(count):
        logits = decoder.run({"input_ids": np.array([new])})["logits"].numpy()[0, -1]
        new = [int(np.argmax(logits + temperature * rng.gumbel(size=logits.shape)))]
        yield new[0]


def main(
    prompt: str, tokens: int, temperature: float, folder: Path | None, save: Path | None
) -> None:
    if folder is None:
        from huggingface_hub import snapshot_download

        folder = Path(snapshot_download("distilbert/distilgpt2", allow_patterns=FILES))
    config = json.loads((folder / "config.json").read_bytes())
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
    model = hr.Model(gpt2(config, hr.read_safetensors(folder / "model.safetensors")))
    if save:
        save.mkdir(exist_ok=True)
        model.save(save / "model.onnx")
        tokenizer.save(str(save / "tokenizer.json"))
    ids = tokenizer.encode(prompt).ids or [config["bos_token_id"]]
    print(prompt + tokenizer.decode(list(generate(model, ids, tokens, temperature))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=60, help="how many to generate")
    parser.add_argument("--temperature", type=float, default=0.7, help="0 takes the likeliest")
    parser.add_argument("--folder", type=Path, help=f"another GPT-2: {', '.join(FILES)}")
    parser.add_argument("--save", type=Path, help="a folder to write for the C# example")
    try:
        main(**vars(parser.parse_args()))
    except (hr.Error, OSError) as error:
        sys.exit(str(error))
