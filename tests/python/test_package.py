"""The package as a whole: loading, generated declarations and docs."""

import inspect
import pickle
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from header import version
from python_support import ROOT, run_python, run_script

import headrace as hr
from headrace import _calls
from headrace._library import lib, to_str

PACKAGE = Path(hr.__file__).parent


def test_the_declarations_match_the_header():
    result = run_python(ROOT / "tools" / "generate_cffi.py", "--check")
    assert result.returncode == 0, result.stderr


def test_the_version_is_the_headers():
    assert hr.__version__ == version()


@pytest.mark.parametrize("name", hr.__all__)
def test_public_names_are_documented(name):
    public = getattr(hr, name)
    assert public.__doc__
    for member_name, member in inspect.getmembers(public):
        if not member_name.startswith("_") and isinstance(member, property | type(run_python)):
            assert member.__doc__, member_name


def test_every_status_has_an_error_class():
    statuses = {getattr(lib, name) for name in dir(lib) if name.startswith("HR_ERROR_")}
    assert statuses - set(_calls._ERRORS) == {lib.HR_ERROR_INTERNAL}


@pytest.mark.parametrize(
    ("error", "builtin"),
    [
        (hr.InvalidArgumentError, ValueError),
        (hr.ArgumentTypeError, TypeError),
        (hr.DLPackError, BufferError),
        (hr.ShapeError, ValueError),
        (hr.DTypeError, TypeError),
        (hr.UnknownNameError, KeyError),
        (hr.OutOfRangeError, IndexError),
        (hr.SizeOverflowError, OverflowError),
        (hr.OutOfMemoryError, MemoryError),
        (hr.FileError, OSError),
        (hr.FileMissingError, FileNotFoundError),
        (hr.FormatError, ValueError),
        (hr.DeviceError, RuntimeError),
        (hr.StateError, RuntimeError),
        (hr.InternalError, RuntimeError),
    ],
)
def test_errors_are_also_builtins_and_cross_processes(error, builtin):
    received = pickle.loads(pickle.dumps(error("the cause")))
    assert isinstance(received, builtin)
    assert isinstance(received, hr.Error)
    assert str(received) == "the cause"


def test_importing_loads_nothing_slow():
    code = "import sys, numpy; old = {*sys.modules}; import headrace; print(*{*sys.modules} - old)"
    added = set(run_python("-c", code).stdout.split())
    assert "headrace" in added
    assert not added & {"pycparser", "cffi", "tqdm", "urllib.request", "subprocess", "argparse"}


@pytest.mark.parametrize("content", [None, b"no library"])
def test_a_bad_library_is_named(tmp_path, content):
    library = tmp_path / "libheadrace.so"
    if content:
        library.write_bytes(content)
    result = run_python("-c", "import headrace", HEADRACE_LIBRARY=str(library))
    assert re.match(f"ImportError: .*{library}", result.stderr.splitlines()[-1])


def test_the_library_is_looked_for_inside_the_package(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "headrace", ignore=shutil.ignore_patterns("lib"))
    place = tmp_path / "headrace" / "lib" / "libheadrace.so"
    changes = {"PYTHONPATH": str(tmp_path), "HEADRACE_LIBRARY": ""}
    assert f"is not at {place}" in run_python("-c", "import headrace", **changes).stderr
    place.parent.mkdir()
    place.symlink_to(hr._library.path)
    assert str(place) in run_python("-m", "headrace", "info", **changes).stdout


def test_threads_can_be_set():
    before = hr.get_num_threads()
    try:
        hr.set_num_threads(3)
        with pytest.raises(hr.InvalidArgumentError):
            hr.set_num_threads(0)
        assert hr.get_num_threads() == 3
    finally:
        hr.set_num_threads(before)


def test_devices_and_isas(device):
    assert hr.devices()[0] == "cpu"
    assert hr.zeros(1, device=device).device in hr.devices()
    assert (hr.cuda_unavailable_reason() is None) == ("cuda:0" in hr.devices())
    assert (hr.device_stream(device) == 0) == (device == "cpu")
    assert hr.isa() in hr.available_isas()


def test_a_comma_decimal_locale_changes_nothing(tmp_path):
    (tmp_path / "rows.ctf").write_text("|x 1.5 -2.25e1\n")
    program = f"""
        import locale
        locale.setlocale(locale.LC_ALL, "")
        source = hr.CtfSource({str(tmp_path / "rows.ctf")!r}, {{"x": hr.Stream(2)}})
        g = hr.Graph()
        g.output("y", g.leaky_relu(g.constant(next(iter(hr.Feeder(source)))["x"])) * 0.5)
        print(locale.localeconv()["decimal_point"], hr.Model(g).run({{}})["y"].numpy().tobytes())
    """
    plain = run_script(program, LC_ALL="C")
    comma = run_script(program, LOCPATH=str(tmp_path), LC_ALL=comma_locale(tmp_path))
    assert (plain[0], comma[0]) == (".", ",")
    assert plain[1:] == comma[1:]


def comma_locale(folder):
    """Compiles a locale, since few machines have such a one installed."""
    if shutil.which("localedef") is None:
        pytest.skip("needs localedef")
    characters = "".join(f"<U{code:04X}> /x{code:02x}\n" for code in range(128))
    charmap = f"<code_set_name> ANSI_X3.4-1968\n<escape_char> /\nCHARMAP\n{characters}END CHARMAP\n"
    (folder / "charmap").write_text(charmap)
    numeric = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    (folder / "numeric").write_text(numeric)
    command = ["localedef", "-c", "-f", "./charmap", "-i", "./numeric", "./comma"]
    subprocess.run(command, cwd=folder, capture_output=True)  # It warns of the other categories.
    return "comma"


def test_the_folder_of_the_cuda_extra_is_offered_to_the_core(tmp_path, monkeypatch):
    folder, offered = tmp_path / "nvidia" / "cu13" / "lib", []
    folder.mkdir(parents=True)
    (folder / "libcublas.so.13").touch()
    core = SimpleNamespace(hr_add_library_directory=lambda path: offered.append(to_str(path)))
    monkeypatch.setattr(hr.runtime, "lib", core)
    monkeypatch.syspath_prepend(tmp_path)
    hr.runtime._offer_extra("cu13", "libcublas.so.13")
    assert offered == [str(folder)]
