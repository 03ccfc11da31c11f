"""A public surface as lines of text, and the check that none of those pinned in a file is lost.

A line stands for one promise, so that an addition changes no other. With POOLKIT_PIN_SURFACE=1 the
check first adds what is new to the file. A line is removed only by hand, with an upgrade step in
CHANGELOG.md.
"""

import argparse
import dataclasses
import inspect
import os

_Kind = inspect.Parameter
# The special methods that callers use without naming them.
_OPERATORS = (
    *("__call__", "__contains__", "__getitem__", "__enter__", "__exit__", "__eq__", "__hash__"),
    *("__dlpack__", "__dlpack_device__"),
)


def _is_ours(thing):
    return (getattr(thing, "__module__", None) or "").partition(".")[0] == "poolkit"


def _function_lines(path, function, *, is_method=False):
    parameters = list(inspect.signature(function).parameters.values())[is_method:]
    starred = {_Kind.VAR_POSITIONAL: "*", _Kind.VAR_KEYWORD: "**"}
    # A further required parameter would break every call.
    required = [p.name for p in parameters if p.default is p.empty and p.kind not in starred]
    yield f"{path}({', '.join(required)})"
    for position, parameter in enumerate(parameters):
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if parameter.kind in starred:
            yield f"{path} takes {starred[parameter.kind]}"
        elif parameter.kind is _Kind.KEYWORD_ONLY:
            yield f"{path} keyword: {parameter.name}{default}"
        else:
            only = " only" * (parameter.kind is _Kind.POSITIONAL_ONLY)
            yield f"{path} position {position}{only}: {parameter.name}{default}"


def _class_lines(path, kind, made_by_users):
    yield f"{path} is a class"
    for base in kind.__mro__[1:]:
        if base not in (object, BaseException) and not base.__name__.startswith("_"):
            yield f"{path} derives from {base.__name__}"
    if made_by_users:
        yield from _function_lines(path, kind.__init__, is_method=True)
    attributes = (
        [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    )
    attributes += vars(kind("")) if issubclass(kind, Exception) else []
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        is_public = not name.startswith("_") or name in _OPERATORS
        if isinstance(member, property) and _is_ours(member.fget):
            attributes.append(name)
        elif inspect.isfunction(member) and _is_ours(member) and is_public:
            yield from _function_lines(f"{path}.{name}", member, is_method=True)
    yield from (f"{path}.{name} is an attribute" for name in attributes if name[0] != "_")


def of_module(module, also=(), only_returned=()):
    """Of `__all__` and the names in `also`. Users make no class that is `only_returned`."""
    for name in (*module.__all__, *also):
        path, thing = f"{module.__name__}.{name}", getattr(module, name)
        if inspect.isclass(thing):
            yield from _class_lines(path, thing, name not in only_returned)
        elif callable(thing):
            yield from _function_lines(path, thing)
        else:
            yield f"{path} is a {type(thing).__name__}"
        if name in module.__all__:
            yield f"{path} is in __all__"


def of_parser(parser):
    """argparse has no public way to list a parser's arguments."""
    actions = parser._actions
    required = [a.option_strings[0] for a in actions if a.option_strings and a.required]
    yield f"{parser.prog} requires [{', '.join(required)}]"
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from of_parser(command)
        elif not action.option_strings:
            yield f"{parser.prog} takes {action.metavar}{action.nargs}"
        for flag in action.option_strings:
            value = "" if action.nargs == 0 else f" VALUE, by default {action.default!r}"
            yield f"{parser.prog} {flag}{value}"


def check(lines, path):
    lines = list(lines)
    if os.environ.get("POOLKIT_PIN_SURFACE") == "1":
        earlier = path.read_text().splitlines() if path.exists() else []
        path.write_text("".join(f"{line}\n" for line in sorted({*earlier, *lines})))
    pinned = path.read_text().splitlines()
    assert pinned
    lost = sorted(set(pinned) - set(lines))
    assert not lost, "These no longer hold:\n" + "\n".join(lost)
