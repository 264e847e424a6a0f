"""Results as rows of a table, and as JSON."""

from benchmarks.harness import Result

ROW = "{:<64} {:>20} {:>23}  {}"
HEADING = ROW.format("", "median", "quartiles", "target")


def format_number(value: float, unit: str) -> str:
    if unit == "%":
        return f"{100 * value:.1f}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def format_row(result: Result) -> str:
    samples, unit = result.samples, result.unit
    median = f"{format_number(samples.median, unit)} {unit}"
    spread = " to ".join(format_number(quartile, unit) for quartile in samples.quartiles)
    target = ", ".join(
        f"{sign} {format_number(bound, unit)} {unit}"
        for sign, bound in ((">=", result.at_least), ("<=", result.at_most))
        if bound is not None
    )
    verdict = {None: "", True: ": met", False: ": MISSED"}[result.met]
    shown_spread = spread if len(samples.values) > 1 else ""
    return ROW.format(result.name, median, shown_spread, target + verdict).rstrip()


def to_json(result: Result) -> dict[str, object]:
    return {
        "name": result.name,
        "unit": "fraction" if result.unit == "%" else result.unit,
        "median": result.samples.median,
        "quartiles": result.samples.quartiles,
        "rounds": result.samples.values,
        "at_least": result.at_least,
        "at_most": result.at_most,
        "met": result.met,
    }
