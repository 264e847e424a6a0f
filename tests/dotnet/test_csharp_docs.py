"""Every method in the assembly's XML documentation describes its parameters and its result."""

import re
from xml.etree import ElementTree

import dotnet_programs


def selects(path, element, position):
    """The forms of XPath that the sources use: "/a|/b[position() <= 2]" and "/*[not(...)]"."""
    if path.startswith("/*"):
        return f"self::{element.tag}" not in path and f"@name='{element.get('name')}'" not in path
    steps = re.findall(r"/(\w+)(?:\[position\(\) <= (\d+)\])?", path)
    return any(tag == element.tag and position <= int(last or position) for tag, last in steps)


def tags(members, name):
    """A member's elements by (tag, name): its own, and then those that it inherits."""
    found = {(element.tag, element.get("name")): element for element in members[name]}
    found.pop(("inheritdoc", None), None)
    for link in members[name].findall("inheritdoc"):
        if link.get("cref") is None:
            found["inheritdoc", None] = link
            continue
        seen = []
        for key, element in tags(members, link.get("cref")).items():
            seen.append(element.tag)
            if selects(link.get("path", "/*"), element, seen.count(element.tag)):
                found.setdefault(key, element)
    return found


def parameter_count(name):
    """Of "M:Headrace.Graph.Add(A,B{C,D})"."""
    types, removed = name.partition("(")[2].partition(")")[0], 1
    while removed:
        types, removed = re.subn(r"\{[^{}]*\}", "", types)
    return len(types.split(",")) if types else 0


def void_methods():
    """As (name, its parameters' names), which is enough to tell overloads apart."""
    sources = (dotnet_programs.ROOT / "dotnet" / "Headrace").rglob("*.cs")
    return {
        (name, frozenset(re.findall(r"(\w+)(?: = [^,]+)?(?:,|$)", re.sub(r"<.*?>", "", declared))))
        for path in sources
        for name, declared in re.findall(r"void (\w+)(?:<\w+>)?\(([^)]*)\)", path.read_text())
    }


def test_every_method_describes_its_parameters_and_its_result():
    document = ElementTree.parse(dotnet_programs.assembly("Headrace").with_suffix(".xml"))
    members = {member.get("name"): member for member in document.iter("member")}
    voids, faults = void_methods(), []
    methods = [name for name in members if re.match(r"M:Headrace\.|P:Headrace\..*\(", name)]
    assert methods
    for name in methods:
        found = tags(members, name)
        if ("inheritdoc", None) in found:  # From a base type or an interface of .NET's.
            continue
        filled = [key for key, element in found.items() if "".join(element.itertext()).strip()]
        parameters = frozenset(parameter for tag, parameter in filled if tag == "param")
        if len(parameters) != parameter_count(name):
            faults.append(f"{name} describes the parameters {sorted(parameters)}")
        method = re.search(r"([#\w]+)(``\d+)?(\(|$)", name)[1]
        gives_value = method != "#ctor" and (method, parameters) not in voids
        if gives_value and ("returns", None) not in filled:
            faults.append(f"{name} does not describe its result")
    assert faults == []
