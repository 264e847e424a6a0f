"""Runs the steps of a check within a time limit, and reports on them."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

KEPT_LINES = 200  # Of a process's output, from each end.
GRACE_SECONDS = 3  # For a process that is out of time to say where it was.
POLL_SECONDS = 0.01
RECAP_CHARACTERS = 11_000  # A remote job often returns only the end of its output.
STOPPED = "FAILED: stopped"

Command = Sequence[object]


@dataclass(frozen=True)
class Cases:
    """Tests that each get a process, so that a hang or a sticky CUDA error ends only one."""

    listing: Command
    pattern: str  # Its group finds the names in the listing's output.
    argument: Callable[[str], str]  # That makes the step's command run one of them.
    seconds: int  # For each.


@dataclass(frozen=True)
class Step:
    name: str
    command: Command
    seconds: int  # Its own limit. It also ends when the total is spent.
    cases: Cases | None = None
    programs: Sequence[Path] = ()  # That have to be built first.
    figures: bool = False  # Whether its output is wanted even if it passes.
    vital: bool = False  # Whether nothing after it can work without it.
    bad_news: dict[str, str] = field(default_factory=dict)  # Verdicts, by phrases of its output.


@dataclass
class Outcome:
    name: str
    verdict: str
    output: str = ""
    seconds: float = 0
    step: Step | None = None
    cases: list["Outcome"] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def failed(self) -> bool:
        return self.verdict.startswith("FAILED")


def shortened(output: str) -> str:
    lines = output.rstrip().splitlines()
    if len(lines) > 2 * KEPT_LINES:
        lines[KEPT_LINES:-KEPT_LINES] = [f"[{len(lines) - 2 * KEPT_LINES} lines left out]"]
    return "\n".join(lines)


@dataclass
class Runner:
    folder: Path
    variables: dict[str, str]
    jobs: int
    deadline: float
    stopping: threading.Event = field(default_factory=threading.Event)

    def run(self, step: Step) -> Outcome:
        start = time.monotonic()
        deadline = min(self.deadline, start + step.seconds)
        if missing := [program.name for program in step.programs if not program.exists()]:
            outcome = Outcome(step.name, f"NOT RUN: {missing[0]} is not built")
        elif step.cases:
            outcome = self._run_cases(step, step.cases, deadline)
        else:
            outcome = self._run_process(step.name, step.command, deadline)
        bad_news = (bad for phrase, bad in step.bad_news.items() if phrase in outcome.output)
        if outcome.passed:
            outcome.verdict = next(bad_news, outcome.verdict)
        outcome.step, outcome.seconds = step, time.monotonic() - start
        return outcome

    def _run_cases(self, step: Step, cases: Cases, deadline: float) -> Outcome:
        listing = self._run_process(step.name, cases.listing, deadline)
        names = list(dict.fromkeys(re.findall(cases.pattern, listing.output, re.MULTILINE)))
        if not names:
            verdict = "FAILED: it has no tests" if listing.passed else listing.verdict
            return Outcome(step.name, verdict, listing.output)

        def run_case(name: str) -> Outcome:
            own_deadline = min(deadline, time.monotonic() + cases.seconds)
            outcome = self._run_process(name, [*step.command, cases.argument(name)], own_deadline)
            if outcome.verdict.startswith(STOPPED) and own_deadline == deadline:
                outcome.verdict += ", which was all that the step had left"
            if outcome.failed:
                print(f"{details(outcome)}\n", end="", flush=True)
            return outcome

        with ThreadPoolExecutor(self.jobs) as pool:
            futures = [pool.submit(run_case, name) for name in names]
            # Only this thread runs signal handlers, and a signal does not always wake it.
            while wait(futures, POLL_SECONDS).not_done:
                pass
        outcomes = [future.result() for future in futures]
        if not listing.passed:  # As when one file of tests cannot be imported.
            outcomes.append(Outcome("the listing", listing.verdict, listing.output))
            print(details(outcomes[-1]), flush=True)
        failed = sum(outcome.failed for outcome in outcomes)
        left = [outcome.name for outcome in outcomes if not outcome.passed and not outcome.failed]
        counts = (
            f"{len(outcomes) - failed - len(left)} passed, {failed} failed, {len(left)} not run"
        )
        verdict = f"FAILED: {counts}" if failed else f"UNFINISHED: {counts}" if left else "passed"
        output = f"{counts}: {', '.join(left)}" if left else counts
        return Outcome(step.name, verdict, output, cases=outcomes)

    def _run_process(self, name: str, command: Command, deadline: float) -> Outcome:
        def in_time() -> bool:
            return time.monotonic() < deadline and not self.stopping.is_set()

        start = time.monotonic()
        if not in_time():
            return Outcome(name, "NOT RUN: no time was left")
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                process = subprocess.Popen(
                    [str(word) for word in command],
                    cwd=self.folder,
                    env=self.variables,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                return Outcome(name, "FAILED to start", str(error))
            while process.poll() is None and in_time():
                time.sleep(POLL_SECONDS)
            if (status := process.returncode) is None:
                verdict = f"{STOPPED} after {time.monotonic() - start:.0f} s"
                process.send_signal(signal.SIGINT)  # pytest then prints its failures so far.
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(GRACE_SECONDS)
            elif status < 0:
                verdict = f"FAILED: {signal.strsignal(-status)}"
            else:
                verdict = f"FAILED with status {status}" if status else "passed"
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # With whatever it left running.
            log.seek(0)
            return Outcome(name, verdict, log.read())


def has_figures(outcome: Outcome) -> bool:
    return outcome.step is not None and outcome.step.figures and outcome.output != ""


def details(outcome: Outcome) -> str:
    output = outcome.output.rstrip() if has_figures(outcome) else shortened(outcome.output)
    return f"-- {outcome.name}: {outcome.verdict}\n{output}".rstrip()


def table(outcomes: list[Outcome]) -> str:
    rows = [f"| {o.name} | {o.verdict} | {o.seconds:.0f} |" for o in outcomes]
    return "\n".join(["| Step | Outcome | Seconds |", "|---|---|---|", *rows])


def section(outcome: Outcome) -> str:
    command = shlex.join(map(str, outcome.step.command if outcome.step else []))
    failures = [details(case) for case in outcome.cases if case.failed]
    lines = [f"$ {command}", *failures, details(outcome)]
    return "\n".join([f"## {outcome.name}", "", "```", *lines, "```"])


def abridged(text: str, size: int) -> str:
    """A test's name comes first and its message last. Targets come before other figures."""
    if len(text) <= size:
        return text
    title, _, body = text.partition("\n")
    targets = re.findall(r"^.*: (?:met|MISSED)$", body, re.MULTILINE)
    body = "\n".join([*(line for line in body.splitlines() if line not in targets), *targets])
    room = max(0, size - len(title) - len("\n[...]"))
    return f"{title}\n{body[: room // 3]}[...]{body[len(body) - (room - room // 3) :]}"


def recap(outcomes: list[Outcome], room: int) -> str:
    """The figures and the failures again. What is long is cut, so that each has its share."""
    least_share = 300
    told = [outcome for outcome in outcomes if has_figures(outcome)]
    failures = [
        each for o in outcomes if not has_figures(o) for each in o.cases or [o] if each.failed
    ]
    kept = failures[: max(0, room // least_share - len(told))]
    texts = [re.sub(r"(?<=\S) {2,}", "  ", details(outcome)) for outcome in [*told, *kept]]
    for turn, index in enumerate(sorted(range(len(texts)), key=lambda i: len(texts[i]))):
        texts[index] = abridged(texts[index], room // (len(texts) - turn) - 1)
        room -= len(texts[index]) + 1
    if len(kept) < len(failures):
        texts.append(f"-- and {len(failures) - len(kept)} more failures, above and in the report")
    return "\n".join(texts)


def check(steps: list[Step], runner: Runner, title: str, report: Path) -> bool:
    """The report is written again after each step, so that a lost machine loses little."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: runner.stopping.set())
    outcomes: list[Outcome] = []
    for step in steps:
        print(f"== {step.name}", flush=True)
        outcome = runner.run(step)
        outcomes.append(outcome)
        quiet = outcome.passed and not step.figures and not step.cases
        print("passed" if quiet else details(outcome), flush=True)
        report.write_text("\n\n".join([title, table(outcomes), *map(section, outcomes)]) + "\n")
        if step.vital and not outcome.passed:
            title += f"\n\nStopped, as nothing can run without the step {step.name!r}."
            break
    ending = f"{table(outcomes)}\n\nThe report is {report}"
    room = RECAP_CHARACTERS - len(title) - len(ending)
    print("", title, recap(outcomes, room), ending, sep="\n\n", flush=True)
    return all(outcome.passed for outcome in outcomes)
