"""The public interfaces as lines of text, to hold against those in tests/golden/interface/."""

import inspect
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROTOCOLS = {"__len__", "__iter__", "__getitem__", "__enter__", "__array__", "__dlpack__"}


def frozen(name):
    return set((ROOT / "tests/golden/interface" / name).read_text().splitlines())


def header():
    text = re.sub(r"/\*.*?\*/", "", (ROOT / "include/dlpk.h").read_text(), flags=re.S)
    return re.sub(r"^\s*#.*", "", text, flags=re.M)


def prototypes():
    found = re.findall(r"DLPK_API ([^;]*);", " ".join(header().split()))
    return {re.search(r"(\w+)\(", text)[1]: text for text in found}


def members(body):
    """The name and the declaration of each member of a struct."""
    for statement in filter(None, map(str.strip, body.split(";"))):
        if pointer := re.search(r"\(\*(\w+)\)", statement):
            yield pointer[1], statement
            continue
        first, *others = statement.split(", ")
        kind = re.match(r"(const )?\w+", first)[0]
        for declaration in [first, *(f"{kind} {other}" for other in others)]:
            yield re.search(r"(\w+)(\[.*\])?$", declaration)[1], declaration


def c_facts(folder):
    """Sizes, offsets and values come from the compiler."""
    text = " ".join(header().split())
    asked = [(f"constant {name}", name) for name in re.findall(r"(DLPK_\w+) =", text)]
    asked += [(f"constant {name}", name) for name in ("DLPK_MAX_DIMS", "DLPK_MAX_LIST_DEPTH")]
    for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text):
        asked.append((f"size {struct}", f"sizeof({struct})"))
        for name, declaration in members(body):
            asked.append((f"member {struct}: {declaration}", f"offsetof({struct}, {name})"))
    lines = "".join(f'printf("{fact} = %d\\n", (int){value});\n' for fact, value in asked)
    source = f"#include <dlpk.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
    compiler = [*os.environ.get("CC", "cc").split(), "-I", ROOT / "include", "-xc", "-"]
    subprocess.run([*compiler, "-o", folder / "facts"], input=source, text=True, check=True)
    printed = subprocess.run([folder / "facts"], capture_output=True, text=True, check=True).stdout
    return printed.splitlines() + [f"function {text}" for text in prototypes().values()]


def function_facts(name, function):
    parameters = inspect.signature(function).parameters.values()
    variadic = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    named = [each for each in parameters if each.kind not in variadic and each.name != "self"]
    required = [each.name for each in named if each.default is each.empty]
    yield f"{name} requires ({', '.join(required)})"
    for position, each in enumerate(named):
        default = "" if each.default is each.empty else f" = {each.default!r}"
        if each.kind != each.KEYWORD_ONLY:
            yield f"{name} takes at {position}: {each.name}{default}"
        if each.kind != each.POSITIONAL_ONLY:
            yield f"{name} takes by name: {each.name}{default}"


def python_facts(name, thing):
    if not inspect.isclass(thing):
        yield from function_facts(name, thing)
        return
    bases = [base for base in thing.__mro__[1:] if base is not object]
    yield from (f"{name} derives from {base.__name__}" for base in bases if base.__name__[0] != "_")
    for attribute, member in inspect.getmembers(thing):
        if attribute in PROTOCOLS:
            yield f"{name} has {attribute}"
        elif attribute.startswith("_") and attribute != "__init__":
            continue
        elif inspect.isfunction(member) and (name, attribute) != ("DeviceArray", "__init__"):
            yield from function_facts(f"{name}.{attribute}", member)
        elif isinstance(member, property):
            yield f"{name} has {attribute}"
