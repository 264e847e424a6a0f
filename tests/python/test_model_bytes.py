"""Models to and from bytes, and so through pickle and copy."""

import concurrent.futures
import copy
import multiprocessing
import os
import pickle

import numpy as np
import pytest
from python_support import classifier, new_trainer, samples, weights

import headrace as hr

FORMATS = ["safetensors", "onnx"]
DUPLICATES = [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]


def logits(model):
    return model.run(samples(5), ["logits"])["logits"].tolist()


@pytest.mark.parametrize("outputs", [None, ["logits"]])
@pytest.mark.parametrize("format", FORMATS)
def test_the_bytes_are_those_of_the_file(format, outputs, device, tmp_path):
    model = hr.Model(classifier(), device, seed=3)
    model.save(tmp_path / f"m.{format}", outputs)
    contents = model.to_bytes(format, outputs=outputs)
    assert type(contents) is bytes and contents == (tmp_path / f"m.{format}").read_bytes()
    loaded = hr.load(contents, device)
    assert (loaded.device, weights(loaded)) == (model.device, weights(model))
    np.testing.assert_allclose(logits(loaded), logits(model), atol=1e-6)


@pytest.mark.parametrize(
    "view",
    [
        lambda buffer: buffer,
        memoryview,
        lambda buffer: memoryview(b"?" + buffer)[1:],
        lambda buffer: memoryview(np.repeat(np.frombuffer(buffer, np.uint8), 2))[::2],
        lambda buffer: memoryview(buffer).cast("B", (1, len(buffer))),
    ],
    ids=["bytearray", "memoryview", "unaligned", "strided", "two axes"],
)
@pytest.mark.parametrize("format", FORMATS)
def test_any_buffer_will_do_and_is_not_needed_afterwards(format, view):
    model = hr.Model(classifier())
    buffer = bytearray(model.to_bytes(format))
    loaded = hr.load(view(buffer))
    buffer[:] = bytes(len(buffer))
    buffer.clear()  # Python refuses this while anything still holds the memory.
    assert weights(loaded) == weights(model)


def test_a_checkpoints_bytes_load_as_its_model(tmp_path):
    trainer = new_trainer(optimizer=hr.Adam())
    trainer.step(samples(8))
    trainer.save(tmp_path / "checkpoint")
    assert weights(hr.load((tmp_path / "checkpoint").read_bytes())) == weights(trainer.model)


@pytest.mark.parametrize("name", [b"m.safetensors", b"two\nlines", b":\x08\xff.onnx"])
def test_bytes_that_name_a_file_are_still_a_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = hr.Model(classifier())
    model.save(os.fsdecode(name))
    assert weights(hr.load(name)) == weights(model)
    with pytest.raises(hr.FileMissingError, match="absent.onnx"):
        hr.load(b"absent.onnx")


@pytest.mark.parametrize(
    ("contents", "phrase"),
    [
        (b"", "empty"),
        (bytearray(b"m.onnx"), "truncated"),
        (b"<!DOCTYPE html>\n<html>", "web page"),
        (pickle.dumps({"weight": [1.0]}), "a pickle"),
    ],
)
def test_other_bytes_are_named(contents, phrase):
    with pytest.raises(hr.FormatError, match=f"<bytes>.*{phrase}"):
        hr.load(contents)


@pytest.mark.parametrize("format", FORMATS)
def test_truncated_bytes_are_refused(format):
    contents = memoryview(hr.Model(classifier()).to_bytes(format, ["logits"]))
    for end in range(0, len(contents), 7):
        with pytest.raises(hr.FormatError):
            hr.load(contents[:end])


def test_wrong_arguments_are_refused():
    model = hr.Model(classifier())
    with pytest.raises(hr.InvalidArgumentError, match="'onnx' or 'safetensors', not 'zip'"):
        model.to_bytes("zip")
    with pytest.raises(hr.UnknownNameError, match="'scores'"):
        model.to_bytes("onnx", ["scores"])
    with pytest.raises(hr.InvalidArgumentError, match="at least one output"):
        model.to_bytes(outputs=[])
    with pytest.raises(hr.ArgumentTypeError, match="not int"):
        hr.load(3)


@pytest.mark.parametrize("duplicate", DUPLICATES)
def test_a_duplicate_trains_as_the_original_does_and_apart_from_it(duplicate, device):
    model = hr.Model(classifier(dropout=0.5), device, seed=2**63 + 5)
    hr.Trainer(model, hr.SGD(lr=0.1)).step(samples(8))
    twin, before = duplicate(model), weights(model)
    assert (type(twin), twin.device, twin.summary()) == (hr.Model, model.device, model.summary())
    hr.Trainer(twin, hr.SGD(lr=0.1)).step(samples(8))
    assert weights(model) == before != weights(twin)
    hr.Trainer(model, hr.SGD(lr=0.1)).step(samples(8))  # With the same dropout masks.
    assert weights(model) == weights(twin)


class Labelled(hr.Model):
    def __init__(self, labels):
        super().__init__(classifier())
        self.labels = labels


class Slotted(hr.Model):
    __slots__ = ("labels",)


@pytest.mark.parametrize("duplicate", DUPLICATES)
def test_a_subclass_keeps_its_type_and_attributes(duplicate):
    slotted = Slotted(classifier())
    slotted.labels = ["cat"]
    for model in Labelled(["cat"]), slotted:
        twin = duplicate(model)
        assert (type(twin), twin.labels, logits(twin)) == (type(model), ["cat"], logits(model))


def test_a_model_goes_to_another_process_and_back():
    model = hr.Model(classifier(), seed=7)
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        results = pool.submit(model.run, samples(5), ["logits"]).result()
        returned = pool.submit(copy.copy, model).result()
    assert results["logits"].tolist() == logits(model)
    assert returned.to_bytes() == model.to_bytes()
