"""A DistilBERT from PyTorch's default exporter, fine-tuned from C# and in PyTorch."""

import dotnet_programs
import numpy as np
import pytest
import torch
import transformers

import headrace as hr

pytestmark = pytest.mark.filterwarnings("ignore")


def tiny_distilbert():
    torch.manual_seed(0)
    config = transformers.DistilBertConfig(
        vocab_size=50, dim=16, n_layers=2, n_heads=2, hidden_dim=24, max_position_embeddings=16
    )
    model = transformers.DistilBertForSequenceClassification(config).eval()
    with (
        torch.no_grad()
    ):  # As in a trained model, no two are equal. The exporter would merge those.
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return model


def draw_batch(rows, length):
    """Each row is one token shorter than the one before, and its first token gives its label."""
    tokens = torch.randint(1, 50, (rows, length))
    mask = torch.arange(length) < length - torch.arange(rows)[:, None]
    return {"input_ids": tokens * mask, "attention_mask": mask.long(), "label": tokens[:, 0] % 2}


def export(model, example, path):
    inputs = {name: example[name] for name in ("input_ids", "attention_mask")}
    axes = {name: {0: "batch", 1: "length"} for name in inputs}
    torch.onnx.export(model, (), path, kwargs=inputs, output_names=["logits"], dynamic_shapes=axes)


def losses_in_pytorch(model, batches, lr):
    """In evaluation mode, since the export has no dropout."""
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr), []
    for batch in batches:
        loss = model(batch["input_ids"], batch["attention_mask"], labels=batch["label"]).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def losses_in_csharp(path, batches, lr, folder, build_dir):
    files = [folder / f"batch_{index}.safetensors" for index in range(len(batches))]
    for file, batch in zip(files, batches, strict=True):
        hr.write_safetensors(file, batch)
    command = [*dotnet_programs.command("Headrace.Tests"), "tune", "cpu", path, str(lr), *files]
    return [float(line) for line in dotnet_programs.output(command, build_dir).split()]


def test_distilbert_follows_pytorchs_losses(tmp_path, build_dir):
    model, path = tiny_distilbert(), tmp_path / "distilbert.onnx"
    batches = [draw_batch(4, 9), draw_batch(3, 6)] * 4
    export(model, batches[0], path)
    ours = losses_in_csharp(path, batches, 3e-3, tmp_path, build_dir)
    theirs = losses_in_pytorch(model, batches, 3e-3)
    assert theirs[-2] < 0.9 * theirs[0]
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
