"""Closed JSON shapes: a field that a shape does not list is refused, as the providers do."""

import re
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Shape = Callable[[Any, str], None]


class Refusal(Exception):
    """What a provider answers with a 400."""


def require(holds: object, path: str, rule: str) -> None:
    if not holds:
        raise Refusal(f"{path}: {rule}")


def typed(kind: type) -> Shape:
    rule = f"expected {kind.__name__}"
    return lambda value, path: require(isinstance(value, kind), path, rule)


def matching(pattern: str) -> Shape:
    match, rule = re.compile(pattern, re.DOTALL).fullmatch, f"must match {pattern}"
    return lambda value, path: require(isinstance(value, str) and match(value), path, rule)


def one_of(*choices: str) -> Shape:
    rule = f"must be one of {choices}"
    return lambda value, path: require(value in choices, path, rule)


def nullable(shape: Shape) -> Shape:
    return lambda value, path: None if value is None else shape(value, path)


def string_or(shape: Shape) -> Shape:
    return lambda value, path: None if isinstance(value, str) else shape(value, path)


def array(item: Shape, may_be_empty: bool = False) -> Shape:
    def check(value: Any, path: str) -> None:
        require(isinstance(value, list), path, "expected an array")
        require(value or may_be_empty, path, "must not be empty")
        for index, element in enumerate(value):
            item(element, f"{path}[{index}]")

    return check


def record(required: dict[str, Shape], **optional: Shape) -> Shape:
    fields = required | optional

    def check(value: Any, path: str) -> None:
        require(isinstance(value, dict), path, "expected an object")
        for name in required:
            require(name in value, f"{path}.{name}", "field required")
        for name, member in value.items():
            require(name in fields, f"{path}.{name}", "unknown field")
            fields[name](member, f"{path}.{name}")

    return check


def tagged(tag: str, variants: dict[str, Shape], default: str | None = None) -> Shape:
    """An object whose `tag` picks the shape of its other fields."""
    known = one_of(*variants)

    def check(value: Any, path: str) -> None:
        require(isinstance(value, dict), path, "expected an object")
        known(variant := value.get(tag, default), f"{path}.{tag}")
        variants[variant]({name: member for name, member in value.items() if name != tag}, path)

    return check


def passed(names: str) -> dict[str, Shape]:
    """Fields or variants that the provider knows and the stand-in does not look into."""
    return dict.fromkeys(names.split(), ANY)


ANY = typed(object)
STRING = typed(str)
OBJECT = typed(dict)
BOOLEAN = typed(bool)
CALL_ID = matching(r"[A-Za-z0-9_-]{1,40}")
TOOL_NAME = matching(r"[A-Za-z0-9_-]{1,64}")
