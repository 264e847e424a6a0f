"""What C# programs depend on, as source and once compiled. SurfaceFacts.cs writes the facts."""

import re

import records
from dotnet_programs import command, output


def describe(namespace, build_dir):
    arguments = [*command("Headrace.Tests"), "facts", "cpu", namespace]
    return output(arguments, build_dir).splitlines()


def parameters(text):
    """Of "(long a, bool b = True)": [("long a", ""), ("bool b", "True")]."""
    return [entry.partition(" = ")[::2] for entry in text[1:-1].split(", ") if entry]


def takes_every_call(old, new):
    shared, added = new[: len(old)], new[len(old) :]
    return (
        len(shared) == len(old)
        and all(a == b and was in ("", now) for (a, was), (b, now) in zip(old, shared, strict=True))
        and all(default for _, default in added)
    )


def still_holds(promise, facts):
    """A compiled call names the exact parameters, so even an optional one needs a new overload.

    That overload must take over the defaults. If both had them, a call that leaves one out would be
    ambiguous, and would no longer compile.
    """
    method = re.fullmatch(r"(.*? takes )(\(.*\))", promise)
    if not method:
        return records.holds(promise, facts)
    old = parameters(method[2])
    # An `unmanaged` type parameter may lose the interfaces that it had to implement.
    starts = {method[1], re.sub(r"(?<=\]<ValueType),\S*(?=> )", "", method[1])}
    overloads = [parameters(text) for start in starts for text in records.later_forms(start, facts)]
    links = any([name for name, _ in new] == [name for name, _ in old] for new in overloads)
    if not any(default for _, default in old):
        return links
    return links and sum(takes_every_call(old, new) for new in overloads) == 1
