"""Headrace and PyTorch on one real GPU in one process.

Only tools/gpu_check.py names this file, since it needs PyTorch built for CUDA. Its rehearsal runs
the same tests with both libraries on the CPU, which checks the tests and nothing else.
"""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from cuda_support import doubler, network, samples

import headrace as hr


@contextlib.contextmanager
def busy_stream(device):
    """Makes current a PyTorch stream that is far behind the host."""
    with contextlib.nullcontext() if device == "cpu" else torch.cuda.stream(torch.cuda.Stream()):
        side = 8 if device == "cpu" else 4096
        ballast = torch.ones(side, side, device=device)
        for _ in range(20):
            ballast @ ballast
        yield


def test_torch_reads_a_result_in_place(device):
    values = np.arange(1 << 22, dtype=np.float32)
    result = doubler(device)(values)
    with busy_stream(device):
        theirs = torch.from_dlpack(result)
        assert theirs.data_ptr() == result.data_ptr
        np.testing.assert_array_equal(theirs.cpu().numpy(), 2 * values)


def test_a_model_waits_for_torchs_queued_work(device):
    double = doubler(device)
    double(np.zeros(1000, np.float32)).wait()
    with busy_stream(device):
        result = double(hr.from_dlpack(torch.arange(1000.0, device=device) + 1))
    np.testing.assert_array_equal(result.numpy(), 2 * np.arange(1, 1001))


def test_a_slot_waits_for_torchs_queued_kernels(device):
    rows = np.repeat(np.arange(50, dtype=np.float32), 4096).reshape(50, 4096)
    feeder = hr.Feeder(hr.ArraySource({"x": rows}), batch_size=1, prefetch=1, device=device)
    with busy_stream(device):
        means = [torch.from_dlpack(batch["x"]).mean() for batch in feeder]
        assert torch.stack(means).tolist() == list(range(50))


def test_gradients_match_torchs(device):
    model, batch = hr.Model(network(), device), samples(64)
    weights = {
        name: torch.from_dlpack(tensor).double().requires_grad_()
        for name, tensor in model.parameters().items()
    }
    x, label = (torch.from_numpy(batch[name]).to(device) for name in ("x", "label"))
    hidden = (x.double() / 256 @ weights["hidden.weight"].T + weights["hidden.bias"]).relu()
    logits = hidden @ weights["head.weight"].T + weights["head.bias"]
    torch.nn.functional.cross_entropy(logits, label).backward()
    for name, gradient in model.gradients(batch).items():
        np.testing.assert_allclose(gradient.numpy(), weights[name].grad.cpu().numpy(), atol=1e-6)


@pytest.mark.cuda
def test_a_feeder_runs_while_torch_captures_a_graph():
    data, x = samples(4096), torch.ones(4, device="cuda")
    feeder = hr.Feeder(hr.ArraySource(data), batch_size=8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), ThreadPoolExecutor(1) as pool:
        y = x + 1
        labels = pool.submit(lambda: [batch["label"].numpy() for batch in feeder]).result()
    graph.replay()
    assert y.tolist() == [2] * 4
    np.testing.assert_array_equal(np.concatenate(labels), data["label"])


@pytest.mark.cuda
def test_torchs_current_device_is_left_alone():
    for theirs in range(torch.cuda.device_count()):
        with torch.cuda.device(theirs):
            torch.ones(1, device="cuda")
            for ours in hr.devices()[1:]:
                doubler(ours)(np.ones(3, np.float32)).wait()
                assert torch.cuda.current_device() == theirs
                assert torch.ones(2, device="cuda").sum().item() == 2
