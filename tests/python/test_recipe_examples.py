"""The ResNet, the U-Net and the GPT learn, as programs, on small problems."""

import gpt
import numpy as np
from test_text_examples import example, written

import headrace as hr


def lines_of(name, *arguments):
    result = example(name, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def last_number(line):
    return float(line.split()[-1])


def test_the_resnet_tells_stripes_apart(tmp_path):
    """Stripes, unlike a place in the image, survive crops and flips."""
    rng = np.random.default_rng(0)
    stripes = np.broadcast_to(np.arange(28) // 2 % 2 * 190, (28, 28))
    for part in "train", "t10k":
        labels = rng.integers(2, size=32)
        images = np.stack([stripes, stripes.T])[labels] + rng.integers(64, size=(32, 28, 28))
        for name, array in ("images-idx3", images), ("labels-idx1", labels):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (tmp_path / f"{part}-{name}-ubyte").write_bytes(header + np.uint8(array).tobytes())
    *_, last, averaged = lines_of("resnet", "--data", tmp_path, "--epochs", 40)
    assert last_number(last) == 1
    assert averaged.startswith("test accuracy of the averaged weights")


def test_the_unet_finds_shapes_and_stops_early():
    stopped, discs, squares = lines_of("unet", "--pictures", 200, "--width", 8, "--epochs", 200)
    assert int(stopped.split()[2]) < 200
    assert min(last_number(discs), last_number(squares)) > 0.5


def test_the_gpt_recites_what_it_has_read(tmp_path):
    verse = "the quick brown fox jumps over the lazy dog. "
    path = written(tmp_path, verse.encode() * 400)
    loss, sample, *_ = lines_of("gpt", path, "--width", 32, "--epochs", 15, "--prompt", "the q")
    assert last_number(loss) < 0.2
    assert sample.startswith(verse)


def test_the_gpts_loss_is_that_of_predicting_from_the_past_alone(device):
    model = hr.Model(gpt.network(width=16), device)
    text = np.random.default_rng(0).integers(256, size=(1, 7), dtype=np.uint8)
    losses = []
    for known in range(1, 7):
        logits = model.run({"previous": text[:, :known]}, ["next_logits"])["next_logits"].numpy()[0]
        losses.append(np.logaddexp.reduce(logits) - logits[text[0, known]])
    whole = model.run({"previous": text[:, :-1], "next": text[:, 1:]}, ["loss"])["loss"].item()
    np.testing.assert_allclose(whole, np.mean(losses), rtol=1e-5)
