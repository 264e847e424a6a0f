from xml.etree import ElementTree

import plot_benchmarks as plots
import pytest
from benchmarks.harness import Result, Samples
from benchmarks.report import to_json


def test_a_plot_shows_the_matching_results_to_scale():
    results = [
        Result("a <b> & c", 900, "GFLOP/s"),
        Result("  against PyTorch", Samples((1.0, 2.0, 3.0)), "x"),
        Result("d, against PyTorch", 0.5, "x"),
    ]
    bars = list(plots.bars_of([to_json(result) for result in results], "(.*), against PyTorch"))
    assert bars == [("a <b> & c", 2, 1.5, 2.5), ("d", 0.5, 0.5, 0.5)]

    picture = ElementTree.fromstring(plots.draw("x < y", bars))
    assert {"x < y", "a <b> & c", "2.00", "0.50"} < {
        text.text for text in picture.findall("{*}text")
    }
    _, faster, slower = picture.findall("{*}rect")
    assert float(faster.get("width")) / float(slower.get("width")) == pytest.approx(4, rel=0.01)
    assert faster.get("fill") != slower.get("fill")
