"""The Arm and Windows builds, and the host's on a processor without AVX, each in its emulator."""

import os
import re
import subprocess

import numpy as np
import pytest
from header import ROOT
from platforms import runner, variables

import headrace as hr

# What each is run with, and the instruction set that it should then use.
TARGETS = {
    "linux-arm64": ("linux-arm64", runner("linux-arm64"), {}, "neon"),
    "linux-arm64 with SDOT": (
        "linux-arm64",
        [*runner("linux-arm64"), "-cpu", "cortex-a76"],
        {},
        "neon",
    ),
    "linux-x64 without AVX": ("native", ["qemu-x86_64", "-cpu", "qemu64"], {}, "baseline"),
    **{
        f"win-x64 {isa}": ("win-x64", runner("win-x64"), {"HEADRACE_ISA": isa}, isa)
        for isa in hr.available_isas()
        if isa != "wide"
    },
}


def output(*command, folder=ROOT, **changes):
    result = subprocess.run(
        command, cwd=folder, env=os.environ | changes, capture_output=True, timeout=1200
    )
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
    return result.stdout.decode()


def run(target, folder, program, *arguments):
    build, prefix, changes, _ = TARGETS[target]
    if build == "win-x64":
        program = f"{program.rpartition('/')[2]}.exe"
    path = ROOT / "build" / build / program
    return output(*prefix, path, *arguments, folder=folder, **variables(build), **changes)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("program", ["tests/core/core_tests", "tests/c_api/c_api_cpu_tests"])
def test_the_native_tests_pass(target, program, tmp_path):
    assert re.search(r"\d+ passed, 0 failed", run(target, tmp_path, program))


@pytest.mark.parametrize(
    ("target", "kernel"), [("linux-arm64", "neon"), ("linux-arm64 with SDOT", "neon_dotprod")]
)
def test_arm_uses_its_dot_product_where_it_has_one(target, kernel, tmp_path):
    assert f"integer products by '{kernel}'" in run(target, tmp_path, "tests/c_api/c_api_cpu_tests")


def every_family_of_kernels():
    """Side by side, with sizes that leave part of a vector over in every instruction set."""
    g = hr.Graph()
    image, series = g.input("image", (3, 19, 14, 13)), g.input("series", (3, 11, 21))
    lengths, tokens = g.input("lengths", (3,), "int64"), g.input("tokens", (3, 11), "int64")
    steps = g.layer_norm(series + g.embedding(tokens, 5, 21))
    features = g.conv2d(image, 21, 3, padding=1, bias=False)
    results = {
        **{
            algorithm: g.conv2d(features, 37, 3, padding=1, algorithm=algorithm)
            for algorithm in ("direct", "winograd")
        },
        "strided": g.conv2d(features, 9, 5, stride=2, groups=3),
        "depthwise": g.conv2d(features, 21, 3, groups=21),
        "conv1d": g.conv1d(steps, 17, 3),
        "pools": g.avg_pool2d(g.batch_norm(features), 2) * g.max_pool2d(features, 2),
        "dense": g.gelu(g.dense(g.dense(steps, 150, activation="tanh"), 70)),
        "lstm": g.lstm(steps, 37, bidirectional=True, lengths=lengths)[0],
        "gru": g.gru(steps, 37, lengths=lengths)[0],
        "attention": g.attention(steps, steps, steps, lengths=lengths),
    }
    loss = g.cross_entropy(g.dense(steps, 5), tokens)
    for name, value in results.items():
        g.output(name, value)
        loss = loss + g.mean(g.sigmoid(value * value + value))
    g.output("loss", loss)

    random = np.random.default_rng(0)
    return hr.Model(g), {
        "image": random.standard_normal(image.shape, np.float32),
        "series": random.standard_normal(series.shape, np.float32),
        "lengths": np.array([11, 4, 7]),
        "tokens": random.integers(5, size=tokens.shape),
    }


@pytest.mark.parametrize("target", TARGETS)
def test_the_kernels_agree_with_the_hosts(target, tmp_path):
    model, inputs = every_family_of_kernels()
    model.save(tmp_path / "modèle.safetensors")
    hr.write_safetensors(tmp_path / "входы.safetensors", inputs)
    assert run(target, tmp_path, "tests/cross/gradients").strip() == TARGETS[target][3]
    for file, expected in (
        ("输出.safetensors", model.run(inputs)),
        ("🌊.safetensors", model.gradients(inputs, training=True)),
    ):
        actual = hr.read_safetensors(tmp_path / file)
        assert set(actual) == set(expected)
        for name, tensor in expected.items():
            worst = np.abs(actual[name].numpy() - tensor.numpy()).max()
            assert worst <= 2e-5 * np.abs(tensor.numpy()).max(), name


def test_the_dll_needs_only_windows_and_exports_only_the_api():
    headers = output("x86_64-w64-mingw32-objdump", "-p", "build/win-x64/libheadrace.dll")
    needed = {name.lower() for name in re.findall(r"DLL Name: (\S+)", headers)}
    assert needed == {"advapi32.dll", "kernel32.dll", "msvcrt.dll"}
    table = headers.partition("[Ordinal/Name Pointer] Table")[2].partition("\n\n")[0]
    host = output("nm", "--dynamic", "--defined-only", "-j", "build/native/libheadrace.so")
    assert set(re.findall(r"\] (\S+)", table)) == set(host.split())


def test_the_dll_never_assumes_a_stack_aligned_for_avx():
    code = output("x86_64-w64-mingw32-objdump", "-d", "build/win-x64/libheadrace.dll")
    wide = [line for line in code.splitlines() if "%ymm" in line or "%zmm" in line]
    assert any("(%rsp)" in line for line in wide)
    assert [line for line in wide if re.search(r"vmov(ap[sd]|dqa\d*) .*\(", line)] == []
