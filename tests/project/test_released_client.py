"""A C program that was compiled against the header of version 0.3.0 runs on today's library."""

import re
import signal
import subprocess

import header
import pytest
from abi_snapshot import RELEASED_HEADER

CLIENT = RELEASED_HEADER.with_name("client.c")

# Stands in for a library whose hr_group_info has grown, and which ignores struct_size.
OVERRUN = """
#include <stdint.h>
int32_t hr_group_get_info(const void* group, int32_t* out) {
  (void)group;
  out[2] = 0, out[3] = 1, out[4] = 0, out[6] = 0;
  return 0;
}
"""


def run_client(folder, build_dir, guard_bytes, *more_sources):
    options = ["-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-o", "client"]
    linking = [f"-L{build_dir}", f"-Wl,-rpath,{build_dir}", "-lheadrace", "-lm"]
    subprocess.run(["cc", *options, CLIENT, *more_sources, *linking], cwd=folder, check=True)
    command = [folder / "client", str(guard_bytes)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("guard_bytes", [256, 0])
def test_the_client_runs(guard_bytes, tmp_path, build_dir):
    result = run_client(tmp_path, build_dir, guard_bytes)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.strip() == header.version()


def test_the_client_notices_a_write_past_a_struct(tmp_path, build_dir):
    (tmp_path / "overrun.c").write_text(OVERRUN)
    message = run_client(tmp_path, build_dir, 256, "overrun.c").stderr
    assert re.search("hr_group_get_info.* wrote past a struct", message)
    assert run_client(tmp_path, build_dir, 0, "overrun.c").returncode == -signal.SIGSEGV


def test_the_client_passes_every_struct_that_can_grow():
    pattern = r"typedef struct (\w+) \{\s*uint64_t struct_size;"
    growable = set(re.findall(pattern, header.declarations(RELEASED_HEADER)))
    guarded = set(re.findall(r"\b(?:NEW|EMPTY|PAIR)\(\s*(hr_\w+)", CLIENT.read_text("utf-8")))
    assert growable - guarded == {"hr_python_api"}  # Programs must not pass it.
