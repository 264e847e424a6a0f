"""Builds, tests and benchmarks Headrace on a GPU, and prints and saves what it finds.

It needs no network and no .NET, carries on past failures, and ends within ten minutes.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from steps import Cases, Command, Runner, Step, check

ROOT = Path(__file__).resolve().parent.parent
WHEELS = ROOT / ".tools" / "wheels"
GPU_TARGETS = ["headrace", "cuda_tests", "c_api_cpu_tests", "bare_copy", "train_loop"]
TOTAL_SECONDS = 570
PEER_VERSIONS = (
    "import torch; print('PyTorch', torch.__version__, 'cuDNN', torch.backends.cudnn.version())"
)
CORES = len(os.sched_getaffinity(0))

TITLE = "# GPU check"
REHEARSAL_TITLE = """# GPU check: REHEARSAL on the emulator

No GPU ran any of this. It shows that the steps work, and its figures say nothing about a GPU."""


def nvidia_wheel(library: str) -> Path | None:
    """The folder of the wheel that has "cublas" or "nccl". PyTorch installs both."""
    pattern = f"nvidia/*/lib/lib{library}.so.*"
    found = (path for entry in sys.path for path in Path(entry).glob(pattern))
    return next((path.parent.parent for path in found), None)


def cffi_steps(build: Path) -> list[Step]:
    probe = "import cffi, numpy, tqdm; cffi.FFI().new('int*')"
    steps = [Step("cffi", [sys.executable, "-c", probe], 30, vital=True)]
    if importlib.util.find_spec("cffi") is None:
        offline = ["--no-index", "--find-links", WHEELS, "--upgrade", "--target", build / "site"]
        install = [sys.executable, "-m", "pip", "install", *offline, "cffi"]
        steps.insert(0, Step("installing cffi from --fetch-cffi", install, 30, vital=True))
    return steps


def ninja(build: Path, targets: Command) -> Command:
    return ["ninja", "-C", build, "--quiet", "-k", 0, "-j", CORES, *targets]


def library_steps(build: Path, rehearse: bool) -> list[Step]:
    """Left to itself, CMake would answer an unusable nvcc with a whole CPU-only build."""
    probe = ["nvcc", "-std=c++20", f"-I{ROOT}/core", "-c", "core/kernels/cuda/device/probe.cu"]
    compiler = [
        Step("nvcc", ["nvcc", "--version"], 20, figures=True, vital=True),
        Step("nvcc on one kernel", [*probe, "-o", os.devnull], 60, vital=True),
    ]
    options = ["-G", "Ninja", "-DHEADRACE_TESTS=ON", f"-DHEADRACE_CUDA={int(not rehearse)}"]
    configure = ["cmake", "-S", ROOT, "-B", build, *options]
    no_cuda = {"this build is CPU-only": "FAILED: CMake cannot use nvcc"}
    library = "headrace_emulated" if rehearse else "headrace"
    return [
        *([] if rehearse else compiler),
        Step("configure", configure, 60, vital=True, bad_news=no_cuda),
        Step("build", ninja(build, [library]), TOTAL_SECONDS, vital=True),
    ]


def with_programs(steps: list[Step], build: Path) -> list[Step]:
    """Builds what the steps need just before the first that does, so the library is tried first."""
    programs = dict.fromkeys(program.name for step in steps for program in step.programs)
    if not programs:
        return steps
    builds = [Step("build of the test programs", ninja(build, list(programs)), 300)]
    if shutil.which("dotnet") and any(name.startswith("train_loop") for name in programs):
        project = ROOT / "benchmarks/csharp/StepLoop/StepLoop.csproj"
        command = ["dotnet", "build", project, "-c", "Release", "--disable-build-servers"]
        builds.append(Step("C# benchmark's build", command, 60))
    first = next(index for index, step in enumerate(steps) if step.programs)
    return [*steps[:first], *builds, *steps[first:]]


def plan(build: Path, output: Path, rehearse: bool) -> list[Step]:
    """The most telling steps come first, in case the time runs out."""
    suffix = "_emulated" if rehearse else ""
    kernels = build / f"tests/cuda/cuda_tests{suffix}"
    c_tests = build / "tests/c_api" / ("c_api_cuda_tests" if rehearse else "c_api_cpu_tests")

    def first_run(name: str, part: str) -> Step:
        return Step(name, [sys.executable, "tests/cuda/first_run.py", part], 60, figures=True)

    def benchmark(name: str, part: str, seconds: int, program: str = "") -> Step:
        command = [sys.executable, "-m", "benchmarks.gpu", part, output / "figures.jsonl"]
        programs = [build / "benchmarks" / f"{program}{suffix}"] if program else []
        missed = {": MISSED": "FAILED: a target was missed"}
        return Step(name, command, seconds, programs=programs, figures=True, bad_news=missed)

    def native(name: str, prefix: Command, tests: Command, seconds: int, part: str = "") -> Step:
        cases = Cases([*tests, "--list"], rf"^(?=.*{part})(\w+)$", lambda test: f"={test}", 45)
        return Step(name, [*prefix, *tests], seconds, cases, programs=[Path(str(tests[0]))])

    def python(name: str, path: str, pattern: str, seconds: int, *options: str) -> Step:
        pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
        cases = Cases([*pytest, "--collect-only", path], pattern, str, 90)
        reporting = ["--tb=short", "--maxfail=5", "-o", "faulthandler_timeout=60"]
        return Step(name, [*pytest, *reporting], seconds, cases)

    def sanitizer(tool: str, *options: str) -> Step:
        prefix = ["compute-sanitizer", "--tool", tool, "--error-exitcode", 1, *options]
        name = f"{tool} (without compute-sanitizer)" if rehearse else tool
        return native(name, [] if rehearse else prefix, [kernels], 70)

    device_tests = ["--device=cuda", "-m", "device and not emulator"]
    without_dotnet = ["--ignore=tests/dotnet", "--ignore=tests/parity"]
    torch_device = f"--device={'cpu' if rehearse else 'cuda'}"
    elements = f"HEADRACE_TEST_ELEMENTS={1000 if rehearse else 2**31 + 5}"
    scale = f"HEADRACE_TEST_SCALE={2 if rehearse else 132}"
    return [
        first_run("smoke test", "smoke"),
        first_run("a small training run", "training"),
        benchmark("transferer benchmarks: copies", "copies", 60, "bare_copy"),
        benchmark("transferer benchmarks: overlap", "overlap", 90),
        benchmark("one recurrent layer beside cuDNN", "one_rnn", 60),
        benchmark("one convolution beside cuDNN", "one_conv", 60),
        native("kernels against the CPU's", [], [kernels], 120),
        benchmark("throughput: dense network", "dense", 60),
        benchmark("throughput: LSTM language model", "lstm", 60),
        benchmark("throughput: ResNet-50", "resnet", 120),
        benchmark("throughput: BERT", "bert", 120),
        native("a long tensor", ["env", elements], [kernels], 45, "long_tensor"),
        native("large convolutions", ["env", scale], [kernels], 60, "at_scale"),
        native("C API", [], [c_tests, "cuda"], 90),
        python("Python device tests", "tests", r"^(\S+)::", 180, *device_tests, *without_dotnet),
        Step("the peers' versions", [sys.executable, "-c", PEER_VERSIONS], 30, figures=True),
        python("beside PyTorch", "tests/cuda/beside_torch.py", r"^(\S+::\w+)$", 90, torch_device),
        benchmark("training benchmarks", "training", 120, "train_loop"),
        benchmark("op benchmarks", "ops", 60),
        # One test runs out of memory on purpose, and every call's status is checked anyway.
        sanitizer("memcheck", "--report-api-errors", "no"),
        # Only the kernels of hr::cuda, by their mangled names: cuBLAS's would take too long.
        sanitizer("racecheck", "--kernel-name", "kns=2hr4cuda"),
        benchmark("convolution benchmarks", "conv", 500),
        benchmark("recurrent benchmarks", "rnn", 500),
        benchmark("the four networks beside torch.compile", "compiled", 560),
    ]


def info_step() -> Step:
    command = [sys.executable, "-m", "headrace", "info"]
    no_gpu = {"unavailable:": "FAILED: there is no usable GPU"}
    return Step("info", command, 60, figures=True, vital=True, bad_news=no_gpu)


def environment(library: Path, build: Path, rehearse: bool) -> dict[str, str]:
    def search_path(name: str, *first: object) -> dict[str, str]:
        return {name: os.pathsep.join(str(part) for part in (*first, os.getenv(name)) if part)}

    wheel = nvidia_wheel("cublas")
    return {
        **os.environ,
        **search_path("PATH", Path(sys.executable).parent),
        **search_path("PYTHONPATH", ROOT / "python", build / "site"),
        # Programs that were built elsewhere look for the library where it was then.
        **search_path("LD_LIBRARY_PATH", library.parent, wheel and wheel / "lib"),
        "HEADRACE_BUILD_DIR": str(library.parent),
        "HEADRACE_LIBRARY": str(library),
        "HEADRACE_TEST_HIDDEN": "20" if rehearse else "501",  # Of the widest recurrent tests.
        "PYTHONUNBUFFERED": "1",
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    }


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rehearse", action="store_true", help="run on the emulator instead")
    add("--build-dir", type=Path, help="default: build/gpu-check or gpu-rehearsal")
    add("--library", type=Path, help="build nothing: use this library, and the programs beside it")
    add("--output", type=Path, help="folder for the report and the figures; default: the build's")
    for option, verb in ("--only", "run only"), ("--skip", "leave out"):
        add(
            option,
            action="extend",
            type=lambda words: words.split(","),
            default=[],
            metavar="WORDS",
            help=f"{verb} the steps with one of these, between commas, in their name",
        )
    add("--list", action="store_true", help="print the chosen steps' names, and run nothing")
    add("--seconds", type=int, default=TOTAL_SECONDS, help="for it all; default: %(default)s")
    add("--jobs", type=int, default=min(CORES, 8), help="tests at once; default: %(default)s")
    add(
        "--fetch-cffi",
        metavar="PYTHON_VERSION",
        help="only download cffi into .tools/wheels, for a machine without it or a network",
    )
    return parser


def main() -> int:
    parser = command_line()
    options = parser.parse_args()
    if options.fetch_cffi:
        target = ["--python-version", options.fetch_cffi, "--only-binary=:all:", "--dest", WHEELS]
        return subprocess.call([sys.executable, "-m", "pip", "download", *target, "cffi"])
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if options.library and not options.library.is_file():
        parser.error(f"there is no library {options.library}")

    rehearse = options.rehearse or (options.library and "emulated" in options.library.name)
    default_build = ROOT / "build" / ("gpu-rehearsal" if rehearse else "gpu-check")
    build = (options.build_dir or default_build).resolve()
    own_library = build / ("libheadrace_emulated.so" if rehearse else "libheadrace.so")
    library = (options.library or own_library).absolute()
    output = (options.output or build).resolve()

    info = info_step()
    known = plan(library.parent, output, rehearse)
    for word in options.only + options.skip:
        if not any(word in step.name for step in [info, *known]):
            parser.error(f"no step has {word!r} in its name; --list prints them")
    chosen = [
        step
        for step in known
        if any(word in step.name for word in options.only or [""])
        and not any(word in step.name for word in options.skip)
    ]
    if options.list:
        print(*(step.name for step in chosen), sep="\n")
        return 0

    steps = cffi_steps(build)
    if not rehearse:
        card = "--query-gpu=name,compute_cap,driver_version,memory.total,compute_mode"
        steps.append(Step("driver", ["nvidia-smi", card, "--format=csv"], 20, figures=True))
    if options.library:
        steps += [info, *chosen]
    else:
        steps += [*library_steps(build, rehearse), info, *with_programs(chosen, build)]
    output.mkdir(parents=True, exist_ok=True)
    (output / "figures.jsonl").unlink(missing_ok=True)
    variables = environment(library, build, rehearse)
    runner = Runner(ROOT, variables, options.jobs, time.monotonic() + options.seconds)
    title = REHEARSAL_TITLE if rehearse else TITLE
    return 0 if check(steps, runner, title, output / "report.md") else 1


if __name__ == "__main__":
    sys.exit(main())
