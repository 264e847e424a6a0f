"""How a program that was built for another platform is run on this one."""

import re
from pathlib import Path

from header import ROOT

# Outside the checkout, because it holds a link to the root folder, which some tools would follow.
WINE_PREFIX = Path.home() / ".wine-headrace"


def runner(platform):
    """The words in front of the program, which the platform's toolchain file gives."""
    if platform == "linux-x64":
        return []
    toolchain = (ROOT / f"cmake/toolchains/{platform}.cmake").read_text()
    return re.search(r"CMAKE_CROSSCOMPILING_EMULATOR (.*)\)", toolchain)[1].split()


def variables(platform):
    if platform != "win-x64":
        return {}
    # Wine spells file names on the disk in the locale's encoding. It need not offer Mono or Gecko.
    return {
        "LC_ALL": "C.UTF-8",
        "WINEPREFIX": str(WINE_PREFIX),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
    }
