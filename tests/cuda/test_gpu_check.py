"""tools/gpu_check.py, on the emulator and on programs that go wrong."""

import importlib
import importlib.util
import itertools
import json
import math
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from benchmarks.gpu.throughput import modes
from benchmarks.gpu.throughput.verdicts import Trial, judge
from benchmarks.harness import Samples
from benchmarks.report import format_row

pytestmark = pytest.mark.emulator
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

TOOL = Path(__file__).resolve().parents[2] / "tools" / "gpu_check.py"
LIBRARY = Path(os.environ.get("HEADRACE_LIBRARY", ""))
TAIL = 12_000  # Characters, which must hold the failures and the figures.


def gpu_check(folder, *options, **variables):
    command = [sys.executable, TOOL, "--build-dir", folder, *options]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def library_beside(folder, kernel_tests):
    write_program(folder / "tests/cuda/cuda_tests_emulated", kernel_tests)
    (folder / LIBRARY.name).symlink_to(LIBRARY)
    return f"--library={folder / LIBRARY.name}"


def steps_of(result):
    return [line[3:] for line in result.stdout.splitlines() if line.startswith("== ")]


def test_the_most_telling_steps_come_first_and_any_can_be_chosen(tmp_path):
    names = gpu_check(tmp_path, "--list").stdout.splitlines()
    firsts = [
        "smoke",
        "training",
        "transferer",
        "transferer",
        "recurrent",
        "convolution",
        "kernels",
    ]
    assert all(word in name for word, name in zip(firsts, names[:7], strict=True))
    assert all(name.startswith("throughput: ") for name in names[7:11])
    chosen = gpu_check(tmp_path, "--list", "--only=smoke,cuDNN", "--skip=recurrent")
    assert chosen.stdout.splitlines() == ["smoke test", "one convolution beside cuDNN"]
    assert "no step has 'smock'" in gpu_check(tmp_path, "--skip=smock").stderr


def test_a_prebuilt_library_is_checked_and_its_figures_are_printed_and_saved(tmp_path):
    only = "--only=smoke,small training,transferer,large convolutions"
    result = gpu_check(tmp_path, f"--library={LIBRARY}", only, f"--output={tmp_path / 'out'}")
    assert result.returncode == 0, result.stdout
    assert not any("build" in name for name in steps_of(result))
    recap = result.stdout[result.stdout.index("REHEARSAL") :]
    report = (tmp_path / "out/report.md").read_text()
    figures = (tmp_path / "out/figures.jsonl").read_text().splitlines()
    assert len(figures) >= 10
    for name in "the loss went from", *(json.loads(line)["name"] for line in figures):
        assert name in report
        assert name.removeprefix("[emulator, no GPU]").strip() in recap
    assert "2 passed, 0 failed" in result.stdout


@pytest.mark.parametrize(
    "signalled", ["$PPID", "$(ls /proc/$PPID/task | grep -vx $PPID)"], ids=["process", "worker"]
)
def test_a_failure_a_crash_and_a_hang_each_point_at_their_own_test(tmp_path, signalled):
    script = f"""case $1 in
      --list) printf 'wrong\\ncrashes\\nright\\nhangs\\nlate\\n';;
      =wrong) seq 100000; echo 'element 3 is 1, not 2'; exit 1;;
      =crashes) kill -SEGV $$;;
      =hangs) echo 'got this far'; kill -TERM {signalled}; exec sleep 600;;
    esac"""
    result = gpu_check(
        tmp_path, library_beside(tmp_path, script), "--only=kernels,C API", "--jobs=1"
    )
    assert result.returncode == 1
    for text in result.stdout[-TAIL:], (tmp_path / "report.md").read_text():
        assert "wrong: FAILED with status 1" in text and "element 3 is 1, not 2" in text
        assert "crashes: FAILED: Segmentation fault" in text
        assert "hangs: FAILED: stopped after" in text and "got this far" in text
        assert "1 passed, 3 failed, 1 not run" in text
        assert "c_api_cuda_tests is not built" in text


def test_the_end_of_the_output_keeps_the_figures_when_every_test_fails(tmp_path):
    script = 'if [ $1 = --list ]; then seq 100; else seq 500; echo "message of $1."; exit 1; fi'
    result = gpu_check(tmp_path, library_beside(tmp_path, script), "--only=smoke,kernels")
    assert all(f"message of ={test}." in result.stdout for test in range(1, 101))
    for phrase in "REHEARSAL", "A kernel is right", "message of =1.", "more failures", "100 failed":
        assert phrase in result.stdout[-TAIL:]


def test_a_test_that_hangs_is_stopped_and_the_next_one_runs(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(TOOL.parent)
    steps = importlib.import_module("steps")
    cases = steps.Cases(["echo", "600 0"], r"(\d+)", str, seconds=2)
    runner = steps.Runner(tmp_path, dict(os.environ), jobs=1, deadline=math.inf)
    hung, after = runner.run(steps.Step("sleeps", ["sleep"], 600, cases)).cases
    assert hung.verdict.startswith("FAILED: stopped") and after.passed


def test_nothing_runs_once_the_time_is_spent(tmp_path):
    result = gpu_check(tmp_path, f"--library={LIBRARY}", "--seconds=0")
    assert result.returncode == 1 and "no time was left" in result.stdout


def test_it_stops_at_once_without_cffi(tmp_path):
    (tmp_path / "cffi.py").write_text("raise ImportError('no _cffi_backend')")
    result = gpu_check(tmp_path, PYTHONPATH=str(tmp_path))
    assert (result.returncode, steps_of(result)) == (1, ["cffi"])
    assert "no _cffi_backend" in result.stdout


def test_it_stops_at_once_if_nvcc_cannot_compile(tmp_path):
    write_program(tmp_path / "nvcc", "[ $1 = --version ] || { echo unsupported GNU; exit 1; }")
    write_program(tmp_path / "nvidia-smi", "echo a card")
    result = gpu_check(tmp_path, PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert (result.returncode, steps_of(result)[-1]) == (1, "nvcc on one kernel")
    assert "unsupported GNU" in result.stdout


def test_it_stops_at_once_without_a_gpu(tmp_path):
    result = gpu_check(tmp_path, f"--library={LIBRARY}", HEADRACE_EMULATOR="devices=0")
    assert (result.returncode, steps_of(result)[-1]) == (1, "info")
    assert "sees no GPU" in result.stdout


@pytest.mark.parametrize("program", ["cuda/cuda_tests_emulated", "c_api/c_api_cuda_tests cuda"])
def test_native_tests_are_listed_and_announced_by_name(build_dir, program):
    name, *device = program.split()
    command = [build_dir / "tests" / name, *device]
    last = subprocess.check_output([*command, "--list"], text=True).splitlines()[-1]
    output = subprocess.check_output([*command, f"={last}"], text=True)
    assert output == f"RUN {last}\n1 passed, 0 failed\n"
    assert subprocess.run([*command, f"={last[:-1]}"], capture_output=True).returncode == 1


@needs_torch
def test_the_races_with_pytorch_are_rehearsed_and_say_so(tmp_path):
    result = gpu_check(tmp_path, f"--library={LIBRARY}", "--only=throughput,torch.compile")
    assert result.returncode == 0, result.stdout
    assert "torch.compile is left out" in result.stdout
    figures = [json.loads(line) for line in (tmp_path / "figures.jsonl").read_text().splitlines()]
    assert all(row["name"].startswith("[emulator, no GPU]") for row in figures)
    assert all(row["met"] is None for row in figures)
    for part, phrases in {
        "dense": ["with graphs against without", "both in tf32", "fastest mode"],
        "lstm": ["both in float32", "fastest mode"],
        "resnet": ["in place of ResNet-50", "bfloat16 against", "both in bfloat16"],
        "bert": ["bfloat16 against", "both in bfloat16"],
        "compiled": ["bfloat16, graphs, torch.compile", "LSTM", "BERT", "ResNet-50"],
    }.items():
        names = "\n".join(row["name"] for row in figures if row["part"] == part)
        assert all(phrase in names for phrase in phrases), names
    errors = [(a["name"], b) for a, b in itertools.pairwise(figures) if a["unit"] == "samples/s"]
    for mode, error in errors:
        assert error["unit"] == "relative"
        assert error["median"] < (1e-5 if "float32" in mode else 0.05), mode


def beside_the_races(script):
    """In a process of its own, which keeps PyTorch out of this one."""
    imports = "from benchmarks.gpu.throughput import modes, ours, races, theirs, workloads"
    command = [sys.executable, "-c", f"{imports}\n{textwrap.dedent(script)}"]
    return subprocess.run(command, cwd=TOOL.parent.parent, capture_output=True, text=True)


@needs_torch
def test_both_sides_take_the_same_steps_on_the_same_batches():
    result = beside_the_races("""
        w = workloads
        for workload in w.dense(4), w.language_model(), w.one_convolution(), w.bert_base():
            races.share_weights(workload)
            trainings = [ours.HeadraceTraining(workload, modes.Ours("float32"))]
            for copy_stream in True, False:
                mode = modes.Theirs("float32", graphs=True, copy_stream=copy_stream)
                trainings += [theirs.TorchTraining(workload, mode, theirs.host_batches(workload))]
            print(*(races.try_out(training).fall for training in trainings))
    """)
    assert result.returncode == 0, result.stderr
    falls = np.loadtxt(result.stdout.splitlines())
    np.testing.assert_allclose(falls[:, 1:], falls[:, [0, 0]], rtol=0, atol=2e-5)


@needs_torch
def test_a_peer_mode_that_fails_is_reported_and_fails_the_race():
    result = beside_the_races("""
        def captured(step):
            raise RuntimeError("the capture broke")
        theirs.captured = captured
        for result in races.bert():
            print(result.name)
    """)
    assert result.returncode == 1
    assert "bfloat16, graphs FAILED" in result.stdout and "the capture broke" in result.stdout
    assert "bfloat16 against" in result.stdout and "both in bfloat16" not in result.stdout
    assert "'both in bfloat16' could not be judged" in result.stderr


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("comparisons", "targets"),
    [(modes.at_each_precision, [1.5]), (modes.in_bfloat16, [1.5, 0.9])],
    ids=["short steps", "long steps"],
)
def test_a_target_is_judged_by_the_fastest_of_all_its_modes(comparisons, targets, compiled):
    aimed = [comparison for comparison in comparisons(compiled) if comparison.at_least]
    assert [comparison.at_least for comparison in aimed] == targets
    assert any(mode.compiled for mode in aimed[-1].rivals) == compiled
    for comparison in aimed:
        ours = {str(mode): Samples((comparison.at_least,)) for mode in comparison.modes}
        rates = ours | {str(mode): Samples((1.0,)) for mode in comparison.rivals}
        assert format_row(judge(comparison, rates, [])).endswith(": met")
        for rival in comparison.rivals:
            faster = rates | {str(rival): Samples((1.01,))}
            assert format_row(judge(comparison, faster, [])).endswith(": MISSED")
            assert judge(comparison, rates, [rival]) is None
        assert judge(comparison, ours, []) is None


def test_a_mode_that_computes_something_else_or_does_not_learn_has_a_fault():
    reference = Trial(np.ones(4), fall=1.0)
    rounded = Trial(np.full(4, 1.05), fall=0.9)
    assert rounded.fault(reference, "bfloat16") is None
    assert "logits are off by 0.05" in rounded.fault(reference, "float32")
    for fall in 0.0, math.nan:
        assert "loss fell by" in Trial(reference.logits, fall).fault(reference, "bfloat16")
