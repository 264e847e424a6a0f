"""Builds, tests and benchmarks Headrace on a GPU, and writes one report.

It needs no network and no .NET, carries on past failures, and ends within ten minutes.
"""

import argparse
import contextlib
import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WHEELS = ROOT / ".tools" / "wheels"
GPU_TARGETS = ["headrace", "cuda_tests", "c_api_cpu_tests", "bare_copy", "train_loop"]
EMULATED_TARGETS = [
    "headrace_emulated",
    "cuda_tests_emulated",
    "c_api_cuda_tests",
    "bare_copy_emulated",
    "train_loop_emulated",
]
TOTAL_SECONDS = 570
KEPT_LINES = 200  # Of a step's output, from each end.

TITLE = "# GPU check"
REHEARSAL_TITLE = """# GPU check: REHEARSAL on the emulator

No GPU ran any of this. It shows that the steps work, and its figures say nothing about a GPU."""


@dataclass
class Step:
    name: str
    command: list[object]
    seconds: int  # Its own limit. It also ends when the total is spent.
    bad_news: dict[str, str] = field(default_factory=dict)  # Verdicts, by phrases of its output.


@dataclass
class Outcome:
    step: Step
    verdict: str
    seconds: float
    output: str


def cublas_wheel() -> Path | None:
    """The folder of nvidia-cublas, which PyTorch also installs."""
    found = (path for entry in sys.path for path in Path(entry).glob("nvidia/*/lib/libcublas.so.*"))
    return next((path.parent.parent for path in found), None)


def build_steps(build: Path, rehearse: bool) -> list[Step]:
    hardware = [Step("driver", ["nvidia-smi"], 20), Step("compiler", ["nvcc", "--version"], 20)]
    steps = [] if rehearse else hardware
    if importlib.util.find_spec("cffi") is None:
        offline = ["--no-index", "--find-links", WHEELS, "--upgrade", "--target", build / "site"]
        steps.append(Step("cffi", [sys.executable, "-m", "pip", "install", *offline, "cffi"], 30))
    options = ["-G", "Ninja", "-DHEADRACE_TESTS=ON", f"-DHEADRACE_CUDA={int(not rehearse)}"]
    targets = [*(EMULATED_TARGETS if rehearse else GPU_TARGETS), "fma_peak"]
    jobs = len(os.sched_getaffinity(0))
    steps += [
        Step("configure", ["cmake", "-S", ROOT, "-B", build, *options], 60),
        Step("build", ["ninja", "-C", build, "--quiet", "-k", 0, "-j", jobs, *targets], 300),
    ]
    if shutil.which("dotnet"):
        project = ROOT / "benchmarks/csharp/StepLoop.csproj"
        command = ["dotnet", "build", project, "-c", "Release", "--disable-build-servers"]
        steps.append(Step("C# benchmark's build", command, 60))
    return steps


def sanitizer_steps(tests: Path, rehearse: bool) -> list[Step]:
    """On the kernel tests, which are small. A rehearsal can only run them bare."""
    options = {
        # One test runs out of memory on purpose, and every call's status is checked anyway.
        "memcheck": ["--report-api-errors", "no"],
        # Only the kernels of hr::cuda, by their mangled names: cuBLAS's would take too long.
        "racecheck": ["--kernel-name", "kns=2hr4cuda"],
    }
    steps = []
    for tool, own_options in options.items():
        prefix = ["compute-sanitizer", "--tool", tool, "--error-exitcode", 1, *own_options]
        name = f"{tool} (without compute-sanitizer)" if rehearse else tool
        steps.append(Step(name, [tests] if rehearse else [*prefix, tests], 70))
    return steps


def plan(build: Path, output: Path, rehearse: bool) -> list[Step]:
    """The most telling steps come first, in case the time runs out."""
    python = [sys.executable, "-m"]
    pytest = [*python, "pytest", "-q", "--tb=short", "--maxfail=20", "-p", "no:cacheprovider"]
    without_dotnet = ["--ignore=tests/dotnet", "--ignore=tests/parity"]
    device_tests = ["tests", "--device=cuda", "-m", "device and not emulator", *without_dotnet]
    kernel_tests = build / "tests/cuda" / ("cuda_tests_emulated" if rehearse else "cuda_tests")
    c_tests = build / "tests/c_api" / ("c_api_cuda_tests" if rehearse else "c_api_cpu_tests")
    beside_torch = ["tests/cuda/beside_torch.py", f"--device={'cpu' if rehearse else 'cuda'}"]
    elements = f"HEADRACE_TEST_ELEMENTS={1000 if rehearse else 2**31 + 5}"
    scale = f"HEADRACE_TEST_SCALE={2 if rehearse else 132}"
    benchmarks = [*python, "benchmarks", "gpu", "--json", output / "gpu.json"]
    rnn_benchmarks = [*python, "benchmarks", "gpu_rnn", "--json", output / "gpu_rnn.json"]
    conv_benchmarks = [*python, "benchmarks", "gpu_conv", "--json", output / "gpu_conv.json"]
    shortfalls = {"Not run:": "FAILED: some did not run", ": MISSED": "FAILED: a target was missed"}
    return [
        Step("info", [*python, "headrace", "info"], 30),
        Step("kernels against the CPU's", [kernel_tests], 40),
        Step("a long tensor", ["env", elements, kernel_tests, "long_tensor"], 30),
        Step("large convolutions", ["env", scale, kernel_tests, "at_scale"], 60),
        Step("C API", [c_tests, "cuda"], 40),
        Step("Python device tests", [*pytest, *device_tests], 150),
        Step("beside PyTorch", [*pytest, *beside_torch], 60),
        Step("benchmarks", benchmarks, 200, shortfalls),
        *sanitizer_steps(kernel_tests, rehearse),
        Step("convolution benchmarks", conv_benchmarks, 400, shortfalls),
        Step("recurrent benchmarks", rnn_benchmarks, 400, shortfalls),
    ]


def environment(build: Path, rehearse: bool) -> dict[str, str]:
    def search_path(name: str, *first: object) -> dict[str, str]:
        return {name: os.pathsep.join(str(part) for part in (*first, os.getenv(name)) if part)}

    wheel = cublas_wheel()
    library = "libheadrace_emulated.so" if rehearse else "libheadrace.so"
    return {
        **os.environ,
        **search_path("PATH", Path(sys.executable).parent),
        **search_path("PYTHONPATH", ROOT / "python", build / "site"),
        **search_path("LD_LIBRARY_PATH", wheel and wheel / "lib"),
        "HEADRACE_BUILD_DIR": str(build),
        "HEADRACE_LIBRARY": str(build / library),
        "HEADRACE_TEST_HIDDEN": "20" if rehearse else "501",  # Of the widest recurrent tests.
        "PYTHONUNBUFFERED": "1",
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    }


def run(step: Step, variables: dict[str, str], deadline: float) -> Outcome:
    start = time.monotonic()
    limit = min(step.seconds, deadline - start)
    if limit <= 0:
        return Outcome(step, "NOT RUN: no time was left", 0, "")
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            process = subprocess.Popen(
                [str(word) for word in step.command],
                cwd=ROOT,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            return Outcome(step, "FAILED to start", 0, str(error))
        try:
            status = process.wait(limit)
            verdict = "passed" if status == 0 else f"FAILED with status {status}"
        except subprocess.TimeoutExpired:
            verdict = "FAILED: out of time"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # With whatever it left running.
        log.seek(0)
        output = log.read()
    if verdict == "passed":
        verdict = next((bad for phrase, bad in step.bad_news.items() if phrase in output), verdict)
    return Outcome(step, verdict, time.monotonic() - start, output)


def summary(outcomes: list[Outcome]) -> str:
    rows = [f"| {o.step.name} | {o.verdict} | {o.seconds:.0f} |" for o in outcomes]
    return "\n".join(["| Step | Outcome | Seconds |", "|---|---|---|", *rows])


def details(outcome: Outcome) -> str:
    lines = outcome.output.strip().splitlines()
    if len(lines) > 2 * KEPT_LINES:
        lines[KEPT_LINES:-KEPT_LINES] = [f"[{len(lines) - 2 * KEPT_LINES} lines left out]"]
    command = shlex.join(str(word) for word in outcome.step.command)
    return "\n".join([f"## {outcome.step.name}", "", "```", f"$ {command}", *lines, "```"])


def check(steps: list[Step], variables: dict[str, str], title: str, report: Path) -> bool:
    """The report is written again after each step, so that a lost machine loses little."""
    deadline = time.monotonic() + TOTAL_SECONDS
    outcomes: list[Outcome] = []
    for step in steps:
        outcomes.append(run(step, variables, deadline))
        print(f"{step.name}: {outcomes[-1].verdict}", flush=True)
        report.write_text("\n\n".join([title, summary(outcomes), *map(details, outcomes)]) + "\n")
    print(title, summary(outcomes), f"The report is {report}", sep="\n\n")
    return all(outcome.verdict == "passed" for outcome in outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="run on the emulator instead")
    parser.add_argument("--build-dir", type=Path, help="default: build/gpu-check or gpu-rehearsal")
    parser.add_argument("--output", type=Path, help="folder for the report; default: the build's")
    parser.add_argument(
        "--only", default="", help="after the build, only steps with this in their name"
    )
    parser.add_argument(
        "--fetch-cffi",
        metavar="PYTHON_VERSION",
        help="only download cffi into .tools/wheels, for a machine without it or a network",
    )
    options = parser.parse_args()
    if options.fetch_cffi:
        target = ["--python-version", options.fetch_cffi, "--only-binary=:all:", "--dest", WHEELS]
        return subprocess.call([sys.executable, "-m", "pip", "download", *target, "cffi"])

    rehearse = options.rehearse
    default_build = ROOT / "build" / ("gpu-rehearsal" if rehearse else "gpu-check")
    build = (options.build_dir or default_build).resolve()
    output = (options.output or build).resolve()
    output.mkdir(parents=True, exist_ok=True)
    title = REHEARSAL_TITLE if rehearse else TITLE
    chosen = [step for step in plan(build, output, rehearse) if options.only in step.name]
    if not chosen:
        parser.error(f"no step has {options.only!r} in its name")
    steps, variables = build_steps(build, rehearse) + chosen, environment(build, rehearse)
    return 0 if check(steps, variables, title, output / "report.md") else 1


if __name__ == "__main__":
    sys.exit(main())
