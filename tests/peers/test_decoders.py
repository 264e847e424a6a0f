"""Exported decoders with a cache, and the examples that generate text, on tiny random models."""

import json
import sys

import dotnet_programs
import pytest
import torch
import transformers
from architectures import SMALL_DECODERS
from decoder_checks import check_decoder
from exporting import export, randomize
from tokenizers import ByteLevelBPETokenizer

import headrace as hr

PROMPT = "The mill's wheel,  turning: 42 é"
CASES = [(name, exporter) for name, row in SMALL_DECODERS.items() for exporter in row.exporters]


@pytest.mark.parametrize(("name", "exporter"), CASES)
def test_an_exported_decoder_grows_its_cache_in_place(name, exporter, tmp_path):
    path = export(SMALL_DECODERS[name], exporter, tmp_path / "model.onnx")
    decoder = check_decoder(path, SMALL_DECODERS[name])
    with hr.Tracer(tmp_path / "trace.json"):
        decoder.run({"input_ids": [[5], [6]]})
    events = json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"]
    details = [event.get("args", {}).get("step") for event in events]
    assert details.count("concat_in_place") == 4
    assert "copy cache" not in [event["name"] for event in events]


@pytest.fixture(scope="module")
@torch.no_grad()
def tiny_gpt2(tmp_path_factory):
    """Its folder, and what transformers makes of the prompt."""
    folder, tokenizer = tmp_path_factory.mktemp("gpt2"), ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        [PROMPT, "The wheel of the mill turns in the race."], 280, 1, False
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(0)
    sizes = {"vocab_size": tokenizer.get_vocab_size(), "n_embd": 32, "n_head": 4, "n_layer": 2}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config).eval()
    randomize(model)
    model.transformer.wpe.weight *= 5  # Or it would repeat its last token.
    model.save_pretrained(folder)
    ids = tokenizer.encode(PROMPT).ids
    for _ in range(20):
        ids.append(int(model(torch.tensor([ids])).logits[0, -1].argmax()))
    assert len(set(ids[-20:])) > 3
    return folder, tokenizer.decode(ids) + "\n"


def test_the_examples_generate_what_transformers_does(tiny_gpt2, tmp_path, build_dir):
    folder, expected = tiny_gpt2
    expected = expected.replace("\r\n", "\n").replace("\r", "\n")  # As a pipe of text is read.
    script = dotnet_programs.ROOT / "examples" / "python" / "generate_text.py"
    options = ["--tokens=20", "--temperature=0", "--folder", folder, "--save", tmp_path]
    assert dotnet_programs.output([sys.executable, script, PROMPT, *options], build_dir) == expected
    command = [*dotnet_programs.command("GenerateText"), tmp_path, PROMPT, "20", "0"]
    assert dotnet_programs.output(command, build_dir) == expected
