"""The race of each network: every mode is checked, then all are timed in turns."""

import traceback
from collections.abc import Iterator, Sequence
from functools import partial

import headrace as hr
from benchmarks.gpu.setting import queued, sized
from benchmarks.gpu.throughput import modes, workloads
from benchmarks.gpu.throughput.modes import Comparison, Mode, Ours
from benchmarks.gpu.throughput.ours import HeadraceTraining, MissingPrecisionError
from benchmarks.gpu.throughput.theirs import TorchTraining, host_batches
from benchmarks.gpu.throughput.verdicts import Trial, judge
from benchmarks.gpu.throughput.workloads import Workload
from benchmarks.harness import Contender, Result, race
from benchmarks.machine import import_torch

NETWORKS = "dense", "lstm", "bert", "resnet"
ROUNDS = sized(5, rehearsal=1)


def share_weights(workload: Workload) -> int:
    """Gives the module the weights that each model draws, and counts those that are trained."""
    model = hr.Model(workload.graph())
    hr.to_torch(model, workload.module)
    ours = sum(tensor.numpy().size for tensor in model.parameters().values())
    theirs = sum(t.numel() for t in workload.module.state_dict().values() if t.is_floating_point())
    if ours != theirs:
        raise AssertionError(f"{workload.name}: {ours} weights, but the peer has {theirs}")
    return sum(parameter.numel() for parameter in workload.module.parameters())


def try_out(training: HeadraceTraining | TorchTraining) -> Trial:
    logits, before = training.first_batch()
    training.epoch()
    return Trial(logits, before - training.first_batch()[1])


def measure(workload: Workload, comparisons: Sequence[Comparison]) -> Iterator[Result]:
    """Raises after its last figure if a mode failed or a target could not be judged."""
    yield Result(workload.name, share_weights(workload), "parameters")
    batches = host_batches(workload)
    reference = try_out(TorchTraining(workload, modes.REFERENCE, batches))
    contenders: dict[str, Contender] = {}
    errors: dict[str, float] = {}
    failed: list[Mode] = []
    entered = dict.fromkeys(mode for each in comparisons for mode in (*each.modes, *each.rivals))
    for mode in sorted(entered, key=str):
        try:
            training = (
                HeadraceTraining(workload, mode)
                if isinstance(mode, Ours)
                else TorchTraining(workload, mode, batches)
            )
            trial = try_out(training)
            fault = trial.fault(reference, mode.precision)
            errors[str(mode)] = trial.error(reference)
            contenders[str(mode)] = queued(training.epoch, 1, len(workload.x), finish=lambda: None)
        except MissingPrecisionError as reason:
            print(f"{mode} is left out: {reason}")
            continue
        except Exception:  # Time on a GPU is scarce, so the other modes still run.
            fault = traceback.format_exc(limit=-3)
        if fault:
            print(f"{mode} FAILED: {fault}")
            failed.append(mode)

    rates = race(contenders, ROUNDS, warm_up=sized(True, rehearsal=False))
    for name, rate in rates.items():
        yield Result(f"  {name}", rate, "samples/s")
        yield Result("    error of its logits", errors[name], "relative")
    problems = [f"{mode} failed" for mode in failed]
    for comparison in comparisons:
        if result := judge(comparison, rates, failed):
            yield result
        elif comparison.at_least:
            problems.append(f"the target of {comparison.title!r} could not be judged")
    if problems:
        raise RuntimeError(f"{workload.name}: {'; '.join(problems)}")


def entries(network: str, compiled: bool) -> Iterator[tuple[Workload, list[Comparison]]]:
    short, long = modes.at_each_precision(compiled), modes.in_bfloat16(compiled)
    if network == "dense":
        for batch_size in sized((64, 1024), rehearsal=(4,)):
            yield workloads.dense(batch_size), [modes.GAIN_FROM_GRAPHS, *short]
    elif network == "lstm":
        yield workloads.language_model(), short
    elif network == "bert":
        yield workloads.bert_base(), long
    else:
        yield sized(workloads.resnet50, rehearsal=workloads.one_convolution)(), long


def results(*networks: str, compiled: bool = False) -> Iterator[Result]:
    if not compiled:
        print("torch.compile is left out here: it takes minutes, and has a step of its own.")
    failures = 0
    for network in networks:
        for workload, comparisons in entries(network, compiled):
            # Past 8 versions of a function, it would stop compiling.
            import_torch().compiler.reset()
            try:
                yield from measure(workload, comparisons)
            except Exception:
                traceback.print_exc()
                failures += 1
    if failures:
        raise RuntimeError(f"{failures} of the races failed")


dense, lstm, bert, resnet = (partial(results, network) for network in NETWORKS)
with_compile = partial(results, *NETWORKS, compiled=True)
