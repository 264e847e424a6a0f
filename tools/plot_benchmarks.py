"""Draws the ratios in build/benchmarks.json as the SVG plots of docs/reference/benchmarks.md."""

import argparse
import json
import math
import re
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Plot(NamedTuple):
    suite: str
    pattern: str
    """Matches the whole name of each result to draw. Its groups make the bar's label."""
    title: str


class Bar(NamedTuple):
    label: str
    median: float
    low: float
    high: float


PLOTS = {
    "conv_forward": Plot(
        "conv",
        r"([12]D) forward (.*), against PyTorch or ONNX Runtime",
        "Convolution, forward, against the better of PyTorch and ONNX Runtime",
    ),
    "conv_ncnn": Plot(
        "conv", r"2D forward (.*), against ncnn", "Convolution, forward, against ncnn"
    ),
    "conv_training": Plot(
        "conv",
        r"([12]D) forward and backward (.*), against PyTorch",
        "Convolution, forward and backward, against PyTorch",
    ),
    "models": Plot(
        "models", r"(.*), against ONNX Runtime", "Real models at batch 1, against ONNX Runtime"
    ),
    "models_openvino": Plot(
        "models", r"(.*), against OpenVINO", "Real models at batch 1, against OpenVINO"
    ),
    "networks": Plot(
        "networks", r"(.*), against ONNX Runtime", "Whole networks at batch 1, against ONNX Runtime"
    ),
    "rnn_forward": Plot(
        "rnn",
        r"(.*) forward, fused / best peer",
        "Recurrent layers, forward, against the best peer",
    ),
    "rnn_training": Plot(
        "rnn", r"(.*) training, fused / PyTorch", "Recurrent layers, training, against PyTorch"
    ),
}

WIDTH, ROW, TOP, BOTTOM, MARGIN, CHARACTER = 640, 17, 38, 44, 12, 6.6
INK, GRID, FASTER, SLOWER = "#24292f", "#d8dee4", "#4c8fd6", "#e08a3c"


def bars_of(results: list[dict[str, Any]], pattern: str) -> Iterator[Bar]:
    """An indented result takes the name above it, as in "batch 64: fit, against PyTorch"."""
    heading = ""
    for result in results:
        name = result["name"]
        if name.startswith(" "):
            name = f"{heading}, {name.strip()}"
        else:
            heading = name
        if found := re.fullmatch(pattern, name):
            yield Bar(" ".join(found.groups()), result["median"], *result["quartiles"])


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}"/>'


def draw(title: str, bars: list[Bar]) -> str:
    """Bars from zero, with the peer as a dark line at 1."""
    left = 2 * MARGIN + CHARACTER * max(len(bar.label) for bar in bars)
    longest = max(1, *(bar.high for bar in bars))
    step = 0.5 if longest <= 4 else math.ceil(longest / 8)
    ticks = [step * index for index in range(math.ceil(longest / step) + 1)]
    scale = (WIDTH - left - 4 * MARGIN) / ticks[-1]
    floor = TOP + ROW * len(bars)

    parts = [text(MARGIN, 23, title, 'font-size="14" font-weight="bold"')]
    for tick in ticks:
        x = left + scale * tick
        parts.append(line(x, TOP, x, floor + 3, GRID))
        parts.append(text(x, floor + 16, f"{tick:g}", 'text-anchor="middle"'))
    for index, bar in enumerate(bars):
        y = TOP + ROW * (index + 0.5)
        parts += [
            text(left - 6, y + 4, bar.label, 'text-anchor="end"'),
            f'<rect x="{left:.1f}" y="{y - 6:.1f}" width="{scale * bar.median:.1f}" height="12" '
            f'fill="{FASTER if bar.median >= 1 else SLOWER}"/>',
            line(left + scale * bar.low, y, left + scale * bar.high, y, INK),
            text(left + scale * max(bar.high, 1) + 5, y + 4, f"{bar.median:.2f}"),
        ]
    parts.append(line(left + scale, TOP - 3, left + scale, floor + 3, INK))
    legend = "Times the peer's speed: the median, and a line between the quartiles"
    parts.append(text(WIDTH - MARGIN, floor + 35, legend, 'text-anchor="end"'))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{floor + BOTTOM}" '
            f'viewBox="0 0 {WIDTH} {floor + BOTTOM}" font-family="sans-serif" font-size="11" '
            f'fill="{INK}">',
            f"<title>{escape(title)}</title>",
            '<rect width="100%" height="100%" fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, default=ROOT / "build" / "benchmarks.json")
    parser.add_argument("--output", type=Path, default=ROOT / "docs" / "plots")
    arguments = parser.parse_args()
    if not arguments.json.exists():
        sys.exit(f"There is no {arguments.json}: run `make bench` first.")
    suites = json.loads(arguments.json.read_text("utf-8"))["suites"]
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name, plot in PLOTS.items():
        path = arguments.output / f"{name}.svg"
        if bars := list(bars_of(suites.get(plot.suite, {}).get("results", []), plot.pattern)):
            path.write_text(draw(plot.title, bars), "utf-8")
            print(f"Wrote {path}")
        else:
            print(f"Left {path} as it was: the suite {plot.suite} has no results for it")


if __name__ == "__main__":
    main()
