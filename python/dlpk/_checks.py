"""Checks of arguments, which turn them into what the extension takes or say what to change."""

import difflib
import inspect
import operator
import os
import re
import reprlib
from collections.abc import Callable, Iterable, KeysView, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np

from dlpk._errors import ArgumentError, ArgumentTypeError

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

UINT32_MAX = 2**32 - 1
UINT64_MAX = 2**64 - 1


def wrong_type(name: str, wanted: str, value: object) -> ArgumentTypeError:
    return ArgumentTypeError(f"{name} must be {wanted}, not {reprlib.repr(value)}")


def suggestion(word: str, known: Iterable[str], otherwise: str) -> str:
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else otherwise


def whole_number(name: str, value: Any) -> int:
    if not isinstance(value, bool | np.bool_):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise wrong_type(name, "a whole number", value)


def integer(name: str, value: object, least: int = 0, most: int = UINT32_MAX) -> int:
    number = whole_number(name, value)
    if not least <= number <= most:
        bound = f"at least {least}" if number < least else f"at most {most}"
        raise ArgumentError(f"{name} is {number}, but must be {bound}")
    return number


def count_or_default(name: str, value: object, most: int = UINT32_MAX) -> int:
    """A positive number, or for None the 0 that asks the library for its default."""
    return 0 if value is None else integer(name, value, 1, most)


def flag(name: str, value: object, wanted: str = "True or False") -> bool:
    if isinstance(value, int | np.bool_ | np.integer) and value in (0, 1):
        return bool(value)
    raise wrong_type(name, wanted, value)


def choice(name: str, value: object, choices: Sequence[str]) -> int:
    """The position of the value, so list the choices in the order of their C enumeration."""
    if isinstance(value, str) and value in choices:
        return choices.index(value)
    *others, last = map(repr, choices)
    listed = f"{', '.join(others)} or {last}" if others else last
    raise ArgumentError(f"{name} must be {listed}, not {reprlib.repr(value)}")


def channels(value: object) -> int:
    number = whole_number("channels", value)
    if number not in (1, 3):
        raise ArgumentError(f"channels is {number}, but must be 1 or 3")
    return number


def utf8(name: str, value: object, errors: str = "strict") -> bytes:
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    try:
        return value.encode(errors=errors)
    except UnicodeEncodeError:
        raise ArgumentError(f"{name} holds a lone surrogate, which is no text; remove it") from None


def c_string(name: str, value: object, errors: str = "strict") -> bytes:
    encoded = utf8(name, value, errors)
    if b"\0" in encoded:
        raise ArgumentError(f"{name} holds a NUL character; remove it")
    return encoded


def filter_text(value: object) -> bytes:
    if not isinstance(value, str):
        raise wrong_type("filter", "text like 'label == 3 and width >= 256'", value)
    return c_string("filter", value, "surrogateescape")


def ordered(name: str, value: Any, wanted: str = "a list") -> list[Any]:
    """The members of a list or the like. A set is refused, as each process orders it anew."""
    if not isinstance(value, str | bytes | Set) or isinstance(value, KeysView):
        try:
            members = iter(value)
        except TypeError:
            pass
        else:
            return list(members)
    raise wrong_type(name, wanted, value)


def c_strings(name: str, value: object, errors: str = "strict") -> tuple[bytes, ...]:
    members = ordered(name, value, "a list of strings")
    return tuple(c_string(f"each of {name}", member, errors) for member in members)


def is_url(location: bytes) -> bool:
    return re.match(rb"[a-zA-Z][a-zA-Z0-9]+://", location) is not None


def is_folded_url(text: str) -> bool:
    """pathlib makes one slash of two."""
    start = re.match(r"((?:https?|s3):)/(?!/)", text)
    return start is not None and not os.path.lexists(start[1])


def path(name: str, value: object) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike):
        raise wrong_type(name, "a path", value)
    try:
        encoded: bytes = os.fsencode(value)
    except UnicodeEncodeError:
        raise ArgumentError(f"{name} has characters that no file name can hold") from None
    if not encoded or b"\0" in encoded:
        raise ArgumentError(f"{name} is {value!r}, which cannot name a file")
    if is_url(encoded) or is_folded_url(os.fsdecode(encoded)):
        raise ArgumentError(f"{name} is a URL, but must be a local file")
    return os.path.expanduser(encoded)


def no_other_keywords(
    function: Callable[..., object], others: Mapping[str, object], advice: Mapping[str, str]
) -> None:
    for name in others:
        parameters = inspect.signature(function).parameters.values()
        known = [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]
        hint = advice.get(name) or suggestion(name, known, f"it takes {', '.join(known)}")
        raise ArgumentTypeError(f"{function.__name__} has no argument {name!r}; {hint}")
