"""Runs the code of a page of the manual in an empty folder, as a reader would."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from dotnet_programs import assembly, dotnet_root, library
from manual import PAGES, ROOT, blocks, code_blocks, name, needs, program

LANGUAGES = ("python", "sh", "csharp", "c")
IMPLICIT_USINGS = ["", ".Collections.Generic", ".IO", ".Linq", ".Threading", ".Threading.Tasks"]
RUNTIME = {"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "10.0.0"}}}
# The command that the package installs, here on the source tree.
HEADRACE = f'headrace() {{ {shlex.quote(sys.executable)} -m headrace "$@"; }}\n'


def pages_that_need(what):
    pages = [
        page
        for page in PAGES
        if needs(page) == what and any(program(page, language) for language in LANGUAGES)
    ]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=name)


class Reader:
    def __init__(self, folder, build_dir, gpu=False):
        self.folder, self.build_dir = folder, build_dir
        self.library = Path(build_dir / "libheadrace_emulated.so" if gpu else library(build_dir))

    def follow(self, page):
        """The files come first, and each language may read what those before it have written."""
        text = page.read_text("utf-8")
        for block in blocks(text):
            if block.mark == "file":
                self.write(block.argument, block.code)
        python, csharp = program(page, "python"), program(page, "csharp")
        for run, codes in (
            (self.python, [python] if python else []),
            (self.shell, code_blocks(text, "sh")),
            (self.csharp, [csharp] if csharp else []),
            (self.c, code_blocks(text, "c")),
        ):
            for code in codes:
                printed = run(code)
                for promised in re.findall(r"(?:#|//|/\*) Prints (.+?)(?: \*/)?$", code, re.M):
                    assert promised in printed
                if least := re.search(r"accuracy above ([\d.]*\d)", code):
                    assert float(re.findall(r"accuracy\W+([\d.]+)", printed)[-1]) > float(least[1])

    def python(self, code):
        self.write("page.py", code)
        # The peers warn of their own deprecations.
        strict = (
            [] if re.search(r"^(import|from) (torch|transformers)", code, re.M) else ["-Werror"]
        )
        return self.run(sys.executable, *strict, "page.py")

    def shell(self, code):
        return self.run("bash", "-euo", "pipefail", "-c", HEADRACE + code)

    def csharp(self, code):
        """Through the compiler itself, which takes a third of the time that a project would."""
        self.write("usings.cs", "".join(f"global using System{x};\n" for x in IMPLICIT_USINGS))
        self.write("page.cs", code)
        self.write("page.runtimeconfig.json", json.dumps(RUNTIME))
        (self.folder / "Headrace.dll").write_bytes(assembly("Headrace").read_bytes())
        root = dotnet_root()
        compiler = max(root.glob("sdk/10.*/Roslyn/bincore/csc.dll"))
        framework = max(root.glob("packs/Microsoft.NETCore.App.Ref/10.*/ref/net10.0"))
        references = [f"-r:{path}" for path in ("Headrace.dll", *framework.glob("*.dll"))]
        options = ["-nologo", "-nullable:enable", "-warnaserror", "-out:page.dll"]
        self.run(root / "dotnet", compiler, *options, *references, "usings.cs", "page.cs")
        return self.run(root / "dotnet", "page.dll")

    def c(self, code):
        self.write("page.c", code)
        options = ["-std=c99", "-pedantic-errors", "-Wall", "-Werror", f"-I{ROOT}/c_api/include"]
        linking = [self.library, f"-Wl,-rpath,{self.library.parent}", "-lm"]
        self.run("cc", *options, "page.c", *linking, "-o", "page")
        return self.run("./page")

    def write(self, path, text):
        (self.folder / path).write_text(text, "utf-8")

    def run(self, *command):
        environment = os.environ | {
            "HEADRACE_LIBRARY": str(self.library),
            "PYTHONPATH": str(ROOT / "python"),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        }
        result = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, timeout=300
        )
        assert result.returncode == 0, (result.stdout + result.stderr).decode()
        return result.stdout.decode()
