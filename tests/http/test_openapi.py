import re

from tests.support.daemon import ROOT
from tests.support.openapi import DOCUMENT, OPERATIONS


def served_routes(daemon):
    metrics = daemon.get("/metrics").body.decode()
    return set(re.findall(r'requests_total{method="(\w+)",route="(/[^"]*)"', metrics))


def test_the_document_is_served_without_a_token(shared_daemon):
    assert shared_daemon.client(None).get("/openapi.json").ok() == DOCUMENT


def test_it_describes_every_route(shared_daemon):
    assert served_routes(shared_daemon) <= {(o.method, o.pattern) for o in OPERATIONS}


def test_its_query_parameters_are_taken_and_no_others(shared_daemon, tenant):
    for operation in OPERATIONS:
        for name in [*operation.query, "other"]:
            reply = shared_daemon.request(operation.method, f"{operation.path(tenant)}?{name}=%ff")
            if b"no such route" in reply.body:
                continue
            cause = "unknown query parameter" if name == "other" else "not valid UTF-8"
            assert cause in reply.problem(400)["detail"], (operation, name)


def test_it_and_the_manual_list_every_problem_code(shared_daemon):
    metrics = shared_daemon.get("/metrics").body.decode()
    codes = re.findall(r'problems_total{code="(\w+)"', metrics)
    assert codes == DOCUMENT["components"]["schemas"]["Problem"]["properties"]["code"]["enum"]
    manual = (ROOT / "docs/api.md").read_text()
    assert [code for code in codes if f"`{code}`" not in manual] == []
