"""How C# spells the registry's names, and how long its lines may be."""

from . import released

WIDTH = 120


def pascal(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def camel(name: str) -> str:
    return released.CSHARP_NAMES.get(name, name[0] + pascal(name)[1:])
