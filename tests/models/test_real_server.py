"""The writer is too small to follow instructions: these show that the exchange works, end to end."""

import json

import pytest

from tests.support import llama
from tests.support.chatter import Talk, assistant, user
from tests.support.daemon import Daemon, wait_until

PATIENCE_SECONDS = 300


@pytest.fixture(scope="module")
def writer():
    with llama.writer() as url:
        yield url


def config(use, url, context_tokens, **options):
    endpoint = f"url = {url}\nmodel = small\ncontext_tokens = {context_tokens}\n"
    endpoint += f"options = {json.dumps(options)}\nquery_deadline_ms = 10000\n"
    return f"[model.local]\n{endpoint}[models]\n{use} = local\nadopt_after = 0\n"


def test_the_servers_summary_reaches_the_prompt(tmp_path, writer):
    with Daemon(
        tmp_path, config("summarizer", writer, 1024, temperature=0, stop=[".", ","])
    ) as daemon:
        talk = Talk(daemon, budget=1200)
        talk.store(user("My locker is LK-5521."), assistant("Noted."))
        talk.compact()
        wait_until(lambda: "Up to " in talk.prompt(), PATIENCE_SECONDS)
        assert "LK-5521" in talk.prompt()
        assert not daemon.log("model_failed")


def test_the_servers_facts_are_stored_with_their_sources(tmp_path, writer):
    fact = {
        "key": {"enum": ["home_city", "pet"]},
        "text": {"type": "string", "pattern": "^[A-Za-z][a-z ]{5,30}$"},
        "sources": {"const": [1]},
    }
    one = {"type": "object", "properties": fact, "required": list(fact)}
    facts = {"type": "array", "items": one, "minItems": 1, "maxItems": 1}
    schema = {"type": "object", "properties": {"facts": facts}, "required": ["facts"]}
    narrower = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    settings = config("extractor", writer, 1024, temperature=0, response_format=narrower)
    with Daemon(tmp_path, settings) as daemon:
        talk = Talk(daemon, budget=400)
        talk.store(user("I live in Oslo."), assistant("Noted."))
        talk.compact()
        stored = wait_until(lambda: daemon.items(f"{talk.user}/facts"), PATIENCE_SECONDS)[0]
        assert stored["metadata"] == {"extracted": True}
        assert stored["key"] in fact["key"]["enum"]
        daemon.delete(talk.thread).ok()
        assert not daemon.items(f"{talk.user}/facts")


def test_the_server_takes_our_own_schema(tmp_path, writer):
    with Daemon(tmp_path, config("extractor", writer, 1024, max_tokens=2)) as daemon:
        Talk(daemon, budget=400).compact()
        failure = wait_until(lambda: daemon.log("model_failed"), PATIENCE_SECONDS)[0]
        assert failure["message"] == "[model.local] cut_off, with HTTP status 200"


def test_the_servers_embeddings_recall_by_meaning(tmp_path):
    texts = ["I cannot eat anything with gluten.", "The sink leaks.", "My tax return is late."]
    with llama.embedder() as url, Daemon(tmp_path, config("embedder", url, 256)) as daemon:
        talk = Talk(daemon)

        def recalled(query):
            return daemon.post(f"{talk.user}/recall", {"query": query}).ok()["results"]

        daemon.post(f"{talk.user}/facts", {"facts": [{"text": text} for text in texts]}).ok()
        assert wait_until(lambda: recalled("celiac diet"))[0]["text"] == texts[0]
        assert not recalled("Who won the chess olympiad?")
        assert not daemon.log("model_failed")
