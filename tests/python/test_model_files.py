"""Saving and loading: what comes back is what was saved, and a failed save loses nothing."""

import json
import os
import signal
import stat
import zlib
from pathlib import Path

import numpy as np
import pytest
from file_support import split, write_plain
from python_support import classifier, run_python, run_script, samples, weights

import headrace as hr

ARCHIVE = Path(__file__).parent / "archive"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "modèle 模型.safetensors"


def trained(device="cpu", seed=7):
    model = hr.Model(classifier(dropout=0.5), device, seed)
    trainer = hr.Trainer(model, hr.SGD(lr=0.1))
    for _ in range(3):
        trainer.step(samples(16))
    return model


def results(tensors):
    return {name: tensor.numpy().tobytes() for name, tensor in tensors.items()}


def test_a_loaded_model_is_the_saved_one_down_to_its_dropout_masks(device, path):
    model = trained(device, seed=2**64 - 1)
    model.save(path)
    loaded = hr.load(path, device)
    path.write_bytes(bytes(path.stat().st_size))
    assert loaded.device == model.device
    for describe in hr.Model.inputs, hr.Model.outputs, hr.Model.nodes, weights:
        assert describe(loaded) == describe(model)
    assert list(loaded.parameters()) == list(model.parameters())
    for each in model, loaded:
        hr.Trainer(each, hr.SGD(lr=0.1)).step(samples(16))
    assert weights(loaded) == weights(model)


def test_a_model_trained_on_one_device_runs_on_the_cpu(device, path):
    model = trained(device)
    model.save(path)
    loaded = hr.load(path)
    assert loaded.device == "cpu"
    assert weights(loaded) == weights(model)
    expected, actual = (m.run(samples(9))["logits"].numpy() for m in (model, loaded))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


def test_saving_again_gives_the_same_bytes(path, tmp_path):
    trained().save(path)
    hr.load(path).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_awkward_names_attributes_and_shared_layers_survive(path):
    name = 'a "b"\\\n\t\x01/é😀'
    g = hr.Graph()
    x = g.input(name, (name, 2))
    g.parameter("unused", shape=(0, 3))
    g.relu(x, name="twice:2")
    y = g.dense(g.dense(x, 2, name="twice"), 2, name="twice", reuse=True)
    for slope in -0.0, 1e-320, 1e300, np.inf, -np.inf, np.nan, 0.1 + 0.2:
        g.output(repr(slope), g.leaky_relu(y - 9, slope))
    g.output(name, g.slice(g.constant(np.array([2**63 - 1, 5])), 0, start=-(2**63), stop=1))
    model = hr.Model(g)
    model.save(path)
    loaded = hr.load(path)
    assert (loaded.nodes(), loaded.inputs()) == (model.nodes(), model.inputs())
    assert list(loaded.parameters()) == ["unused", "twice.weight", "twice.bias"]
    inputs = {name: np.ones((3, 2), np.float32)}
    assert results(loaded.run(inputs)) == results(model.run(inputs))


def test_chosen_outputs_keep_only_what_they_need(path):
    g = classifier()
    g.output("other", g.dense(g.input("z", (1, 4)), 2, name="spare"))
    model = hr.Model(g)
    model.save(path, outputs=["logits"])
    loaded = hr.load(path)
    assert [info.name for info in loaded.inputs() + loaded.outputs()] == ["x", "logits"]
    assert sorted(hr.read_safetensors(path)) == sorted(
        n for n in weights(model) if "spare" not in n
    )
    assert results(loaded.run(samples(4))) == results(model.run(samples(4), ["logits"]))


def test_a_refused_save_keeps_the_old_file(path):
    model = trained()
    path.write_bytes(b"old")
    with pytest.raises(hr.UnknownNameError, match="'logit'"):
        model.save(path, outputs=["logit"])
    with pytest.raises(hr.InvalidArgumentError, match="at least one output"):
        model.save(path, outputs=[])
    for name in "__metadata__", "__constant__.0", "__state__.x":
        g = hr.Graph()
        g.output("y", g.parameter(name, shape=1))
        with pytest.raises(hr.UnknownNameError, match="cannot be named"):
            hr.Model(g).save(path)
    with pytest.raises(hr.FileError, match="folder"):
        model.save(path.parent)
    with pytest.raises(hr.FileMissingError, match="absent"):
        model.save(path.parent / "absent" / "model")
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"old", [path.name])


def test_the_file_is_laid_out_as_documented(path):
    model = trained()
    model.save(path)
    header, data = split(path)
    metadata = header.pop("__metadata__")
    assert metadata["headrace.version"] == "1"
    assert (path.stat().st_size - len(data)) % 8 == 0
    stored = {name: data[slice(*entry["data_offsets"])] for name, entry in header.items()}
    assert stored == weights(model)
    texts = "headrace.graph", "headrace.settings"
    assert json.loads(metadata["headrace.checksums"]) == {
        "metadata": {key: zlib.crc32(metadata[key].encode()) for key in texts},
        "tensors": {name: zlib.crc32(contents) for name, contents in stored.items()},
    }
    graph = json.loads(metadata["headrace.graph"])
    assert graph["seed"] == 7
    assert graph["entries"][4] == {
        "kind": "layer",
        "name": "hidden",
        "op": "dense",
        "inputs": [0],
        "parameters": [2, 3],
        "attributes": {"units": 16, "activation": "relu", "bias": 1},
    }


def test_saving_keeps_permissions_and_links(path, tmp_path):
    link = tmp_path / "latest"
    link.symlink_to(path.name)
    trained(seed=1).save(link)
    path.chmod(0o640)
    model = trained(seed=2)
    model.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert weights(hr.load(path)) == weights(model)


# Past this limit on a file's size, a write either fails as on a full disk, or kills the process.
LIMITED_SAVE = """
import resource, signal, sys
from python_support import *
model = hr.Model(classifier(), seed=1)
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
try:
    model.save(sys.argv[1])
except hr.FileError as error:
    print(error)
"""


def test_a_kill_or_a_full_disk_leaves_the_old_file_whole(path):
    hr.Model(classifier(), seed=2).save(path)
    old = path.read_bytes()
    limit = len(old) - 100
    full = run_python("-B", "-c", LIMITED_SAVE, path, "SIG_IGN", limit)
    assert (full.returncode, full.stdout.strip()) == (0, f"cannot write {path}: File too large")
    assert (path.read_bytes(), os.listdir(path.parent)) == (old, [path.name])

    killed = run_python("-B", "-c", LIMITED_SAVE, path, "SIG_DFL", limit)
    assert killed.returncode == -signal.SIGXFSZ
    assert path.read_bytes() == old
    assert [left.stat().st_size for left in path.parent.glob(".headrace-*.tmp")] == [limit]


def test_reading_a_model_takes_its_weights_once(path):
    g = hr.Graph()
    g.output("y", g.dense(g.dense(g.input("x", (1, 2048)), 4096), 2048))
    hr.Model(g).save(path)
    growth = run_script(f"""
        def kilobytes(field):
            return next(int(x.split()[1]) for x in open("/proc/self/status") if field in x)
        before = kilobytes("VmRSS")
        model = hr.load({str(path)!r})
        print(kilobytes("VmHWM") - before)
    """)
    assert 0.9 < int(growth) * 1024 / path.stat().st_size < 1.25


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_format_version_still_opens(device, version):
    # The second is quantized, and its results are those of the CPU's integers.
    model = hr.load(ARCHIVE / f"version_{version}.safetensors", device if version == 1 else "cpu")
    recorded = hr.read_safetensors(ARCHIVE / f"version_{version}_results.safetensors")
    outputs = model.run(recorded)
    assert {info.name for info in model.inputs() + model.outputs()} == recorded.keys()
    for name, output in outputs.items():
        expected = recorded[name].numpy()
        np.testing.assert_allclose(output.numpy(), expected, 1e-5, 1e-5, err_msg=name, strict=True)


def test_a_graph_of_many_layers_is_built_saved_and_loaded(path):
    g = hr.Graph()
    y = g.input("x", (1, 1))
    for index in range(1000):
        y = g.dense(y, 1)
        g.output(f"y{index}", y)
    model = hr.Model(g)
    model.save(path)
    loaded = hr.load(path)
    assert weights(loaded) == weights(model)
    assert loaded.nodes()[-1] == hr.NodeInfo("dense_999", "dense")


def test_every_16_bit_float_widens_exactly(path):
    bits = np.arange(2**16 + 5).astype(np.uint16)  # More than is read at once.
    tensors = hr.read_safetensors(write_plain(path, {"h": ("F16", bits), "b": ("BF16", bits)}))
    assert tensors["b"].numpy().tobytes() == (bits.astype(np.uint32) << 16).tobytes()
    expected = bits.view(np.float16)
    np.testing.assert_array_equal(tensors["h"].numpy(), expected)
    np.testing.assert_array_equal(np.signbit(tensors["h"].numpy()), np.signbit(expected))


def test_narrow_integers_widen(path):
    kinds = {"I8": "int32", "I16": "int32", "U16": "int32", "U32": "int64"}
    ranges = {kind: np.iinfo(f"{kind[0].lower()}{int(kind[1:]) // 8}") for kind in kinds}
    stored = {kind: (kind, np.array([r.min, r.max], r.dtype)) for kind, r in ranges.items()}
    for kind, tensor in hr.read_safetensors(write_plain(path, stored)).items():
        assert tensor.dtype == kinds[kind]
        assert tensor.numpy().tolist() == [ranges[kind].min, ranges[kind].max]


def test_plain_tensors_are_written_from_any_device(device, path):
    arrays = {
        dtype: np.arange(6).reshape(2, 3).astype(dtype)
        for dtype in ("bool", "float32", "uint8", "int64", "int32", "float64")
    }
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 4), np.int32), "": np.ones(1)}
    hr.write_safetensors(path, {name: hr.asarray(x).to(device) for name, x in arrays.items()})
    read = hr.read_safetensors(path)
    assert read.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(read[name].numpy(), array, strict=True)
        assert split(path)[0][name]["data_offsets"][0] % array.itemsize == 0


def foreign_weights(model):
    """Eighths, which every float type holds, and the file's entries for them."""
    values = {n: np.round(t.numpy() * 8 + 1) / 8 for n, t in model.parameters().items()}
    return values, {
        "hidden.weight": ("F16", values["hidden.weight"].astype(np.float16)),
        "hidden.bias": ("BF16", values["hidden.bias"].view(np.uint16)[1::2]),
        "head.weight": ("F64", values["head.weight"].astype(np.float64)),
        "head.bias": ("F32", values["head.bias"]),
    }


def test_plain_weights_of_every_float_type_load(device, path):
    model = hr.Model(classifier(), device)
    values, stored = foreign_weights(model)
    stored["norm.num_batches_tracked"] = ("I64", np.array(3))
    model.load_parameters(write_plain(path, stored))
    assert weights(model) == {name: array.tobytes() for name, array in values.items()}


def test_refused_weights_change_nothing(path):
    model = hr.Model(classifier())
    before = weights(model)
    _, stored = foreign_weights(model)
    byte = np.zeros(3, np.uint8)
    for change, error, phrase in [
        ({"extra": ("F8_E5M2", byte)}, hr.UnknownNameError, "unexpected: 'extra'"),
        ({"head.bias": ("F8_E5M2", byte)}, hr.DTypeError, "'head.bias' is 'F8_E5M2'"),
        ({"head.bias": ("U8", byte)}, hr.DTypeError, "'head.bias' needs float32"),
        ({"head.bias": ("F32", np.zeros(4, np.float32))}, hr.ShapeError, r"\(3,\).*\(4,\)"),
    ]:
        with pytest.raises(error, match=phrase):
            model.load_parameters(write_plain(path, stored | change))
        assert weights(model) == before

    write_plain(path, {"extra": ("F8_E5M2", byte), "head.bias": stored["head.bias"]})
    model.load_parameters(str(path), strict=False)
    assert weights(model) == before | {"head.bias": stored["head.bias"][1].tobytes()}


def test_a_model_file_gives_its_parameters_and_not_its_constants(path):
    g = hr.Graph()
    g.output("y", g.dense(g.input("x", (1, 2)) * 2, 2))
    saved, model = hr.Model(g, seed=1), hr.Model(g, seed=2)
    saved.save(path)
    model.load_parameters(path)
    assert weights(model) == weights(saved)
