"""The first things that tools/gpu_check.py tries on a GPU: first_run.py smoke | training"""

import sys
import time

import numpy as np
from cuda_support import doubler, network, samples

import headrace as hr


def smoke():
    """Each line adds one piece of CUDA, so the last that is printed says what still worked."""
    values = np.arange(1000, dtype=np.float32)
    np.testing.assert_array_equal(hr.asarray(values).to("cuda").numpy(), values)
    print("A copy there and back is right.")
    double = doubler("cuda")
    print("cuBLAS has started.")
    np.testing.assert_array_equal(double(values).numpy(), 2 * values)
    print("A kernel is right.")
    on_cpu, on_gpu = (
        hr.Model(network(), device).run(samples(64), ["logits"])["logits"].numpy()
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-5)
    print("Two dense layers agree with the CPU's.")


def training():
    losses = {}
    for device in "cpu", "cuda":
        trainer = hr.Trainer(hr.Model(network(), device), hr.Adam(lr=0.01))
        feeder = hr.Feeder(hr.ArraySource(samples(1000)), batch_size=50, device=device)
        start = time.perf_counter()
        found = losses[device] = trainer.fit(feeder, epochs=8)
        seconds = time.perf_counter() - start
        print(f"{device}: the loss went from {found[0]:.4f} to {found[-1]:.4f} in {seconds:.2f} s")
    assert losses["cuda"][-1] < losses["cuda"][0] / 2, losses
    np.testing.assert_allclose(losses["cuda"][0], losses["cpu"][0], rtol=1e-3)


if __name__ == "__main__":
    {"smoke": smoke, "training": training}[sys.argv[1]]()
