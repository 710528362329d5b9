"""The operations of api/openapi.yaml."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml
from jsonschema import Draft202012Validator

from tests.support.daemon import ROOT, Reply

DOCUMENT = yaml.load((ROOT / "api/openapi.yaml").read_text(), yaml.CSafeLoader)
_VALIDATOR = Draft202012Validator(DOCUMENT, format_checker=Draft202012Validator.FORMAT_CHECKER)


@dataclass
class Operation:
    method: str
    pattern: str
    roles: list[str] | None  # None where it needs no token
    query: list[str]
    name: str
    responses: dict[str, Any] = field(repr=False)

    def check(self, reply: Reply) -> None:
        """Fails unless the document describes the reply, and names every member of it."""
        status = str(reply.status)
        key = next(k for k in (status, f"{status[0]}XX", "default") if k in self.responses)
        content = _resolved(self.responses[key]).get("content")
        if not content:
            assert not reply.body
            return
        media_type = reply.headers.get_content_type()
        schema = content[media_type]["schema"]
        if media_type.endswith(("/json", "+json")):
            _VALIDATOR.evolve(schema=schema).validate(reply.json)
        if media_type == "application/json":
            unnamed = set(_unnamed(reply.json, [schema], self.name))
            assert not unnamed, unnamed

    def path(self, tenant: str) -> str:
        return re.sub(r"{\w+}", "x", self.pattern.replace("{tenant}", tenant))


def _resolved(part: dict[str, Any]) -> Any:
    if "$ref" not in part:
        return part
    _, _, kind, name = part["$ref"].split("/")
    return DOCUMENT["components"][kind][name]


def _branches(schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield schema
    referred = [_resolved(schema)] if "$ref" in schema else []
    for inner in [*referred, *schema.get("anyOf", []), *schema.get("oneOf", [])]:
        yield from _branches(inner)


def _unnamed(value: Any, schemas: list[dict[str, Any]], place: str) -> Iterator[str]:
    """The members that the schemas leave out, of objects for which they name any."""
    schemas = [branch for schema in schemas for branch in _branches(schema)]
    if isinstance(value, list):
        for item in value:
            yield from _unnamed(item, [s["items"] for s in schemas if "items" in s], place)
    members = [schema["properties"] for schema in schemas if "properties" in schema]
    for name in value if members and isinstance(value, dict) else []:
        inner = [properties[name] for properties in members if name in properties]
        yield from _unnamed(value[name], inner, f"{place}.{name}") if inner else [f"{place}.{name}"]


OPERATIONS = [
    Operation(
        method.upper(),
        pattern,
        operation.get("x-roles"),
        [p["name"] for p in map(_resolved, operation.get("parameters", [])) if p["in"] == "query"],
        operation["operationId"],
        operation["responses"],
    )
    for pattern, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
]
