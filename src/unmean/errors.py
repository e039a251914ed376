"""The one error that users meet, and the checks that raise it."""

import importlib
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType


class InputError(ValueError):
    """Bad input or usage. The message names the cause and, where there is one, the fix."""


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is limited to {most:,}, got {value!r}.")
    return int(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")
    return value.lower()


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}: in a clone of unmean, run pip install '.[{extra}]'."
        ) from error


def positive_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1e300:
        raise InputError(f"{name} must be a positive number, got {value!r}.")
    return float(value)
