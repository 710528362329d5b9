"""The operations of api/openapi.yaml."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from tests.support.daemon import ROOT

DOCUMENT = yaml.load((ROOT / "api/openapi.yaml").read_text(), yaml.CSafeLoader)


@dataclass
class Operation:
    method: str
    pattern: str
    roles: list[str] | None  # None where it needs no token
    query: list[str]

    def path(self, tenant: str) -> str:
        return re.sub(r"{\w+}", "x", self.pattern.replace("{tenant}", tenant))


def _parameter(parameter: dict[str, Any]) -> dict[str, Any]:
    name = parameter.get("$ref", "").rpartition("/")[2]
    return DOCUMENT["components"]["parameters"][name] if name else parameter


OPERATIONS = [
    Operation(
        method.upper(),
        pattern,
        operation.get("x-roles"),
        [p["name"] for p in map(_parameter, operation.get("parameters", [])) if p["in"] == "query"],
    )
    for pattern, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
]
