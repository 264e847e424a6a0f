"""Runs benchmark suites, prints a table and writes JSON. Fails only if a suite does."""

import argparse
import importlib
import json
import pkgutil
import sys
import traceback
from pathlib import Path

from benchmarks import machine, report, suites
from benchmarks.harness import UnavailableError


def run_suite(name: str) -> dict[str, object]:
    """Prints each result as it comes. A failure keeps the results before it."""
    results: list[dict[str, object]] = []
    print(f"\n== {name}", flush=True)
    try:
        suite = importlib.import_module(f"{suites.__name__}.{name}")
        print((suite.__doc__ or name).splitlines()[0], report.HEADING, sep="\n", flush=True)
        for result in suite.run():
            print(report.format_row(result), flush=True)
            results.append(report.to_json(result))
    except UnavailableError as reason:
        print(f"Not run: {reason}")
        return {"results": results, "unavailable": str(reason)}
    except Exception as error:  # The other suites still run, and main() fails.
        traceback.print_exc()
        return {"results": results, "error": repr(error)}
    return {"results": results}


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {known}; default: all")
    parser.add_argument("--json", type=Path, default=machine.ROOT / "build" / "benchmarks.json")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in known]:
        parser.error(f"no suite is called {unknown[0]!r}; there are {', '.join(known)}")

    description = machine.describe()
    print(", ".join(f"{key}: {value}" for key, value in description.items()))
    outcomes = {name: run_suite(name) for name in arguments.suites or known}
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps({"machine": description, "suites": outcomes}, indent=1))
    print(f"\nWrote {arguments.json}")
    return int(any("error" in outcome for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
