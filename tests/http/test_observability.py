"""The metrics and the request log."""

import os
import subprocess

from tests.support.daemon import BINARY, Daemon, path_of, wait_until

THREAD = path_of("canary-tenant", "canary-user", "canary-thread")
PATTERN = "/v1/tenants/{tenant}/users/{user}/threads/{thread}/context"
QUESTION = {"role": "user", "content": "canary: my card is 4111 1111 1111 1111"}


def samples(daemon):
    lines = daemon.client(None).get("/metrics").body.decode().splitlines()
    pairs = (line.removeprefix("contextd_").rpartition(" ") for line in lines if line[0] != "#")
    return {name: float(value) for name, _, value in pairs}


def test_metrics_count_what_was_done(daemon):
    answer = daemon.post(f"{THREAD}/context", {"append": [QUESTION], "budget": 900}).ok()
    daemon.post(f"{THREAD}/context", {"dry_run": True}).ok()
    daemon.post(f"{THREAD}/context", {"budget": 1}).problem(422)
    usage = {"prompt_tokens": 30, "prompt_tokens_details": {"cached_tokens": 20}}
    daemon.post(f"{THREAD}/messages", {"usage": usage}).ok()
    assert samples(daemon)["working_set_users"] == 1
    daemon.delete(f"{THREAD}?dry_run=true").ok()
    daemon.delete(THREAD).ok()

    seen = samples(daemon)
    route = f'method="POST",route="{PATTERN}"'
    expected = {
        f'requests_total{{{route},status="2xx"}}': 2,
        f'requests_total{{{route},status="4xx"}}': 1,
        f"request_duration_seconds_count{{{route}}}": 3,
        'problems_total{code="pinned_overflow"}': 1,
        "prompts_total": 1,
        "budget_tokens_total": 900,
        'predicted_cache_total{prefix="miss"}': 1,
        "reported_input_tokens_total": 30,
        "reported_cache_read_tokens_total": 20,
        'redactions_total{type="card"}': 1,
        'erasures_total{kind="thread"}': 1,
    }
    assert {name: seen[name] for name in expected} == expected
    parts = sum(value for name, value in seen.items() if name.startswith("prompt_tokens_total"))
    assert parts == answer["token_count"]
    assert seen["store_bytes"] > 0


def test_each_request_leaves_one_line_and_nothing_of_the_callers(daemon):
    trace = daemon.post(f"{THREAD}/context", {"append": [QUESTION]}).ok()["trace"]
    daemon.post(f"{THREAD}/context", {"canary": 1}).problem(400)
    daemon.get("/healthz").ok()
    daemon.request("CANARY", "/canary?canary").problem(404)
    daemon.client("canary").get(THREAD).problem(401)
    assert "canary" not in "".join(samples(daemon)).lower()
    daemon.stop()

    assert "canary" not in daemon.log_file.read_text().lower()
    lines = {line["status"]: line for line in daemon.log("request")}
    assert sorted(line["status"] for line in daemon.log("request")) == [200, 400, 401, 404]
    assert (lines[200]["route"], lines[200]["trace_id"]) == (PATTERN, trace["id"])
    assert (lines[400]["code"], lines[400]["token_id"]) == ("invalid_request", "admin")


def test_the_request_log_can_be_turned_off(start_daemon):
    daemon = start_daemon("[server]\nlog_requests = false")
    daemon.get("/v1/tokens").ok()
    daemon.stop()
    assert daemon.log("request") == []


def test_a_log_that_nobody_reads_delays_no_request(tmp_path):
    daemon = Daemon(tmp_path, unix=True)
    daemon.process = subprocess.Popen(
        [BINARY, "serve", *daemon.options],
        stderr=subprocess.PIPE,
        pipesize=os.sysconf("SC_PAGESIZE"),
    )
    try:
        wait_until(lambda: b"listening" in daemon.process.stderr.readline())
        for _ in range(300):
            daemon.get("/v1/tokens").ok()
    finally:
        daemon.process.terminate()
    assert daemon.process.communicate()[1].count(b'"event":"request"') == 300
