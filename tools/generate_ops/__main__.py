"""Rewrites the files that are generated from the op registry. `make ops` runs it."""

import argparse
from pathlib import Path

from . import files, registry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that has the program describe_ops")
    texts = files.generate(registry.read(registry.describe(parser.parse_args().build)))
    for path in files.stale(texts):
        print(path.relative_to(files.ROOT))
        if path in texts:
            path.parent.mkdir(exist_ok=True)
            path.write_text(texts[path], "utf-8")
        else:
            path.unlink()


if __name__ == "__main__":
    main()
