"""Every command, flag, route, JSON member and Python name that a release had is still there.

Run as a program, this prints today's, for the `surface.txt` of a new release.
"""

import importlib
import inspect
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def commands(*words):
    program = Path(os.environ["FAIRFEED_BUILD"], "fairfeed")
    shown = subprocess.check_output([program, *words, "--help"], text=True)
    for flags in re.findall(r"^  (-\S+)", shown, re.MULTILINE):
        yield from (" ".join(["fairfeed", *words, flag]) for flag in flags.split(","))
    for section in re.findall(r"^[^\n]*(?<!Options)(?<!Positionals):\n((?:  .*\n)+)", shown, re.MULTILINE):
        for name in re.findall(r"^  ([a-z][a-z-]*)  ", section, re.MULTILINE):
            yield from commands(*words, name)


def members(where, described):
    """Yields the names of the members, parameters and enumerated values in a part of the API's description."""
    if isinstance(described, list):
        for item in described:
            yield from members(where, item)
    elif isinstance(described, dict):
        if "in" in described:
            yield f"{where} ?{described['name']}"
        yield from (f"{where} ={value}" for value in described.get("enum", []))
        for name, member in described.get("properties", {}).items():
            yield f"{where} .{name}"
            yield from members(f"{where} .{name}", member)
        for key, part in described.items():
            if key != "properties":
                yield from members(f"{where} reply" if key == "responses" else where, part)


def api():
    described = json.loads((HERE.parents[1] / "docs/openapi.json").read_text())
    for path, methods in described["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}"
            yield from members(f"{method.upper()} {path}", operation)
    for kind in described["components"].values():
        for name, part in kind.items():
            yield from members(f"JSON {name}", part)


def python_names(where, value):
    yield where
    if inspect.isfunction(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY) and parameter.name != "self":
                yield f"{where}({parameter.name}=)"
                if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                    yield f"{where}({parameter.name} at {place})"
    elif inspect.isclass(value):
        for base in value.__mro__:
            if base.__module__.startswith("fairfeed"):
                for name in {*vars(base), *vars(base).get("__annotations__", {})}:
                    if name == "__init__" or not name.startswith("_"):
                        member = getattr(value, name, None)
                        yield from python_names(f"{where}.{name}", None if inspect.isclass(member) else member)


def python():
    for module in map(importlib.import_module, ["fairfeed", "fairfeed.testing"]):
        for name in module.__all__:
            yield from python_names(f"{module.__name__}.{name}", getattr(module, name))


def surface():
    return {*commands(), *api(), *python()}


@pytest.mark.parametrize("pinned", sorted(HERE.glob("*/surface.txt")), ids=lambda path: path.parent.name)
def test_nothing_that_a_release_had_is_gone(pinned):
    assert sorted(set(pinned.read_text().splitlines()) - surface()) == []


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
