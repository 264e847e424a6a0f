"""Training on a GPU, real or emulated, against the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda_support import CLASSES, network, samples, sgd_trainer, weights
from emulator_control import EAGER, LAZY, MIXED

import headrace as hr

pytestmark = pytest.mark.cuda

OPTIMIZERS = {
    "sgd": hr.SGD(lr=0.2),
    "nesterov": hr.SGD(lr=0.1, momentum=0.9, weight_decay=1e-3, nesterov=True),
    "adam": hr.Adam(lr=0.01),
    "adamw": hr.AdamW(lr=0.01, weight_decay=0.1),
}


def train(device, optimizer="sgd", clip_grad_norm=None):
    """Each step's loss over two epochs, the mean loss of two more, and the final weights."""
    model = hr.Model(network(dropout=0.1), device, seed=3)
    trainer = hr.Trainer(model, OPTIMIZERS[optimizer], clip_grad_norm=clip_grad_norm)
    source = hr.ArraySource(samples(300))
    with hr.Feeder(source, batch_size=32, shuffle=True, device=device) as feeder:
        queued = [trainer.step(batch, ["loss"])["loss"] for _ in range(2) for batch in feeder]
        means = trainer.fit(feeder, epochs=2)
    return [loss.item() for loss in queued] + means, weights(model)


@pytest.mark.parametrize("clip_grad_norm", [None, 0.3])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_training_follows_the_cpu(device, optimizer, clip_grad_norm):
    expected_losses, expected_weights = train("cpu", optimizer, clip_grad_norm)
    losses, final_weights = train(device, optimizer, clip_grad_norm)
    assert expected_losses[-1] < expected_losses[0]
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-5)
    np.testing.assert_allclose(final_weights, expected_weights, atol=1e-5)


def test_a_second_run_gives_the_same_bits(device):
    np.testing.assert_equal(train(device), train(device))


@pytest.mark.emulator
def test_the_bits_do_not_depend_on_the_order_of_threads_or_streams(emulator):
    results = []
    for thread_order, stream_order in enumerate([LAZY, EAGER, MIXED]):
        emulator["thread_order"], emulator["stream_order"] = thread_order, stream_order
        results.append(train("cuda", "adam", 0.3))
    np.testing.assert_equal(results[1:], results[:-1])


def test_threads_share_a_model(device):
    model, reference = hr.Model(network(), device), hr.Model(network(), "cpu")

    def logits(model, seed):
        return model.run(samples(9, seed), ["logits"])["logits"].numpy()

    with ThreadPoolExecutor(4) as pool:
        for seed, actual in enumerate(pool.map(lambda seed: logits(model, seed), range(40))):
            np.testing.assert_allclose(actual, logits(reference, seed), atol=1e-6)


def bad_batch():
    batch = samples(8, seed=1)
    batch["label"][5] = CLASSES + 2
    return batch


def test_a_bad_label_is_raised_by_the_next_host_read_and_skips_that_update(device):
    trainer, untroubled = sgd_trainer(device), sgd_trainer(device)
    for each in trainer, untroubled:
        each.step(samples(8))
    loss = trainer.step(bad_batch(), ["loss"])["loss"]
    with pytest.raises(hr.OutOfRangeError, match=rf"\b{CLASSES + 2}\b"):
        loss.item()
    for each in trainer, untroubled:
        each.step(samples(8, seed=2))
    np.testing.assert_array_equal(weights(trainer.model), weights(untroubled.model))


def test_a_bad_label_in_a_step_without_outputs_is_not_lost(device):
    trainer = sgd_trainer(device)
    before = weights(trainer.model)
    trainer.step(bad_batch())
    with pytest.raises(hr.OutOfRangeError, match=rf"\b{CLASSES + 2}\b"):
        weights(trainer.model)
    np.testing.assert_array_equal(weights(trainer.model), before)
