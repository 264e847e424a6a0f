"""A record is a file of promises to released programs, one fact to a line. It only ever grows.

A fact that has been outgrown, such as a signature that has since gained an optional parameter,
stays in the record, and is still checked.
"""

import os
from pathlib import Path

HERE = Path(__file__).parent


def read(path):
    return set(path.read_text("utf-8").splitlines())


def later_forms(start, facts):
    """The rest of each fact that begins with `start`."""
    return [fact.removeprefix(start) for fact in facts if fact.startswith(start)]


def holds(promise, facts):
    """As it stands, or for "X: requires a b", what users must supply, with fewer demands."""
    subject, verb, demands = promise.partition(": requires")
    if not verb:
        return promise in facts
    return any(
        set(now.split()) <= set(demands.split()) for now in later_forms(subject + verb, facts)
    )


def broken(promises, facts, still_holds):
    return sorted(promise for promise in promises if not still_holds(promise, set(facts)))


def check(path, facts, still_holds):
    """Fails on a break. Otherwise `make renew-abi` adds the new facts to the record."""
    promises = read(path)
    breaks = broken(promises, facts, still_holds)
    assert not breaks, "\n".join([f"these promises of {path.name} are broken:", *breaks])
    if os.environ.get("HEADRACE_RENEW_ABI"):
        path.write_text("".join(f"{fact}\n" for fact in sorted(promises | set(facts))), "utf-8")
