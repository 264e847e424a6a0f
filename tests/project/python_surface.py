"""What Python programs and shell scripts depend on, one fact to a line."""

import argparse
import ast
import dataclasses
import inspect

import records

# Their constructors are private, or only raise.
MADE_BY_THE_LIBRARY = {"Batch", "BoundCall", "Profile", "Tensor", "Value"}

# What programs do not call, and what a dataclass or a NamedTuple gains in some versions of Python.
PLUMBING = {
    *("__init__", "__new__", "__post_init__", "__del__", "__repr__", "__str__", "__reduce__"),
    *("__hash__", "__setattr__", "__delattr__", "__replace__", "__getnewargs__"),
    *("__subclasshook__", "__annotate__", "__annotate_func__"),
}


def signature(function):
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))


def describe_member(kind, name):
    member = inspect.getattr_static(kind, name, None)
    if inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
        if not name.startswith("_") or (name.endswith("__") and name not in PLUMBING):
            yield f"takes {signature(getattr(kind, name))}"
    elif not name.startswith("_"):
        yield "can be read"
        frozen = dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen
        if member.fset if isinstance(member, property) else not (frozen or issubclass(kind, tuple)):
            yield "can be set"


def describe_class(name, kind, package):
    own = [base for base in kind.__mro__ if base.__module__.partition(".")[0] == package.__name__]
    exported = {id(getattr(package, public)): public for public in package.__all__}
    yield f"{name}: is a class"
    for base in kind.__mro__[1:]:
        if id(base) in exported:
            yield f"{name}: derives from {exported[id(base)]}"
        elif base.__module__ in ("builtins", "collections.abc") and base is not object:
            yield f"{name}: derives from {base.__module__}.{base.__name__}"
    if kind.__hash__:
        yield f"{name}: is hashable"
    if issubclass(kind, tuple):
        yield f"{name}: unpacks to {', '.join(kind._fields)}"

    members = {key for base in own for key in (*vars(base), *inspect.get_annotations(base))}
    if getattr(kind, "_is_protocol", False):
        yield " ".join([f"{name}: requires", *sorted(key for key in members if key[0] != "_")])
    elif members & {"__init__", "__new__"} and name not in MADE_BY_THE_LIBRARY:
        yield f"{name}: takes {signature(kind)}"
    elif issubclass(kind, BaseException):
        yield f"{name}: takes (*args)"
    for member in members:
        yield from (f"{name}.{member}: {fact}" for fact in describe_member(kind, member))


def describe(package, prefix=""):
    for name in [*package.__all__, *({"__version__"} & vars(package).keys())]:
        public = getattr(package, name)
        if inspect.ismodule(public):
            yield from describe(public, f"{prefix}{name}.")
        elif inspect.isclass(public):
            yield from describe_class(prefix + name, public, package)
        elif callable(public):
            yield f"{prefix}{name}: takes {signature(public)}"
        else:
            yield f"{prefix}{name}: can be read"


class Parameters:
    """Of a signature's text. `defaults` has the text of each, or None where there is none."""

    def __init__(self, text):
        given = ast.parse(f"def f{text}: ...").body[0].args
        self.positional = [p.arg for p in given.posonlyargs + given.args]
        self.keywords = {p.arg for p in given.args + given.kwonlyargs}
        self.more_positional, self.more_keywords = bool(given.vararg), bool(given.kwarg)
        names = self.positional + [p.arg for p in given.kwonlyargs]
        required = [None] * (len(self.positional) - len(given.defaults))
        defaults = required + given.defaults + given.kw_defaults
        self.defaults = {n: d and ast.unparse(d) for n, d in zip(names, defaults, strict=True)}


def takes_every_call(old, new):
    """Whether each call that fitted the old signature means the same under the new one."""
    added = len(new.positional) - len(old.positional)
    if added < 0 or (old.more_positional and (added or not new.more_positional)):
        return False
    if old.more_keywords and not new.more_keywords:
        return False
    now = {name: name for name in old.keywords} | dict(
        zip(old.positional, new.positional, strict=False)
    )
    return (
        all(now[name] == name and name in new.keywords for name in old.keywords)
        and all(
            default in (None, new.defaults[now[name]]) for name, default in old.defaults.items()
        )
        and all(default or name in now.values() for name, default in new.defaults.items())
    )


def still_holds(promise, facts):
    subject, verb, old = promise.partition(": takes ")
    if not verb:
        return records.holds(promise, facts)
    later = records.later_forms(subject + verb, facts)
    return any(takes_every_call(Parameters(old), Parameters(new)) for new in later)


def describe_command(parser):
    """A command's flags and arguments. argparse has no public way to list them."""
    required, position = [], 0
    for action in parser._actions:
        names = action.option_strings
        if not names:
            position += 1
            names = [f"#{position}"]
        if action.required:
            required.append(max(names, key=len))
        kind = type(action).__name__.removeprefix("_").removesuffix("Action")
        behaviour = f"{kind}, nargs={action.nargs}, const={action.const}, default={action.default}"
        for name in names:
            yield f"{parser.prog} {name}: {behaviour}"
            yield from (f"{parser.prog} {name}: may be {choice}" for choice in action.choices or ())
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from describe_command(command)
    yield " ".join([f"{parser.prog}: requires", *required])
