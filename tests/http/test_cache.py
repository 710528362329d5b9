"""Signed thinking, the cache forecast, and calibration: all that rests on the request before."""

import json
import os

import pytest

from tests.support.agent import Agent, answer, call_ids, items_of, png, question, results, tool
from tests.support.conversation import SCHEMA
from tests.support.daemon import path_of
from tests.support.providers import FORMATS, REDACTED, Call, Provider, Reply, Rules

STRESS = bool(os.environ.get("STRESS"))
CARD = "4111 1111 1111 1111"
POLICY = "Follow the airline's policy on bags, seats and refunds. " * 120


@pytest.fixture
def agent(shared_daemon, tenant):
    return Agent(shared_daemon, path_of(tenant, "u", "t"), format="anthropic")


def prose(words, start=0):
    return " ".join(f"row{n} is fine" for n in range(start, start + words // 3))


def thoughts(made):
    kinds = ("thinking", "redacted_thinking", "reasoning")
    return sum(item.get("type") in kinds for item in items_of(made["request"]))


def outcomes(agent, content="ok"):
    return results(agent.format, *((id, content) for id in call_ids(agent.unsent)))


def cause(made):
    return made["trace"]["cache"]["cause"]


@pytest.mark.parametrize("format", FORMATS)
def test_thinking_never_meets_another_prefix(agent, tenant, format):
    facts = f"{path_of(tenant, 'u')}/facts"
    agent.fields |= {"format": format, "budget": 4000, "tools": [tool(format, "look", "", SCHEMA)]}
    ids = [
        agent.client.post(facts, {"text": f"Parcel {7000 + n} went to depot {n}."}).ok()["id"]
        for n in range(60)
    ]
    made = []
    for turn in range(60):
        if turn == 20:
            agent.client.delete(f"{facts}/{ids[19]}").ok()
        if turn == 40:
            agent.fields["tools"].append(tool(format, "book", "", SCHEMA))
        asked = question(f"Where did parcel {7000 + turn} go?")
        made.append(agent.ask(asked, reply=Reply(None, [Call("look")], ["Hm.", REDACTED])))
        made.append(agent.ask(*outcomes(agent), reply=Reply(prose(60), thinking=[""])))
        assert turn != 20 or "depot 19" not in json.dumps(made[-1]["request"])
    assert sum(each["trace"]["compacted"] for each in made) > 2
    assert sum("<memory" in json.dumps(each["request"]) for each in made) > 100
    if format != "openai":
        assert sum(thoughts(each) > 0 for each in made) > 80
        assert max(map(thoughts, made)) > 6


def test_a_model_that_thinks_has_its_compactions_between_turns(agent):
    agent.fields["budget"] = 5000
    step, opening, later = Reply(None, [Call("look")], ["Hm."]), [], []
    for turn in range(25):
        opening.append(agent.ask(question(f"{turn}?"), reply=step))
        later.append(agent.ask(*outcomes(agent, prose(120)), reply=Reply("So.", thinking=["Ah."])))
    assert sum(made["trace"]["compacted"] for made in opening) > 2
    assert all(thoughts(made) and not made["trace"]["compacted"] for made in later)


def test_a_tail_stays_after_its_turn_only_for_signed_thinking(agent):
    for name, thinking in (("PLAIN", []), ("SIGNED", ["Hm."])):
        documents = [{"id": "d", "text": name}]
        agent.ask(question("What now?"), documents=documents, reply=Reply("So.", thinking=thinking))
    made = agent.context(question("And then?"))
    assert "SIGNED" in json.dumps(made["request"])
    assert "PLAIN" not in json.dumps(made["request"])
    assert thoughts(made) == 1


def test_a_change_strips_the_thinking_after_it_for_good(agent):
    one, two = ([{"id": "d", "text": text}] for text in ("one", "two"))
    agent.ask(question("A?"), reply=Reply("A.", thinking=["a"]))
    agent.ask(question("B?"), documents=one, reply=Reply(None, [Call("look")], ["b"]))
    assert thoughts(agent.context(*outcomes(agent), documents=one)) == 2
    assert thoughts(agent.context(documents=two)) == 1
    assert thoughts(agent.ask(documents=one, reply=Reply("B.", thinking=["c"]))) == 1
    assert '"thinking": "c"' in json.dumps(agent.context(question("C?"))["request"])


@pytest.mark.parametrize("through_daemon", [True, False])
@pytest.mark.parametrize("where", ["question", "thinking", "text"])
def test_redaction_strips_the_thinking_that_it_spoils(agent, through_daemon, where):
    def aged(message):
        return {"message": message, "created_at": "2020-01-01T00:00:00Z"}

    said = dict.fromkeys(("question", "thinking", "text"), "Hm.") | {where: CARD}
    asked = question(said["question"])
    agent.provider.script(Reply(said["text"], thinking=["First.", said["thinking"]]))
    request = agent.context(aged(asked))["request"] if through_daemon else {"messages": [asked]}
    reply = agent.provider.send("anthropic", request).messages[0]
    agent.store(*map(aged, [reply] if through_daemon else [asked, reply]))
    made = agent.ask(question("And?"), reply=Reply("So.", thinking=["Last."]))
    assert CARD not in json.dumps(made["request"])
    assert "Last." in json.dumps(agent.context(question("Then?"))["request"])


def test_thinking_from_before_the_daemon_is_kept_until_something_is_put_ahead_of_it(agent):
    thread = [question("A?")]
    for text in ("B?", "C?"):
        agent.provider.script(Reply("So.", thinking=["Hm."]))
        reply = agent.provider.send("anthropic", {"messages": thread}).messages[0]
        thread += [{"role": "assistant", "content": reply["content"]}, question(text)]
    agent.store(*thread)
    cached = [{"name": "rules", "text": "Be brief.", "cache": True}]
    assert thoughts(agent.context(dry_run=True)) == 2
    assert thoughts(agent.context(dry_run=True, sections=cached)) == 0


@pytest.mark.parametrize("format", FORMATS)
def test_the_forecast_agrees_with_the_providers_cache(agent, format):
    agent.fields |= {"format": format, "budget": 6000, "system": POLICY}
    made = []
    for turn in range(25):
        documents = [{"id": "d", "text": prose(90, turn)}]
        wide = [Call("look")] * (14 if turn % 8 == 3 else 1)
        made.append(agent.ask(question(f"{turn}?"), documents=documents, reply=Reply(None, wide)))
        made.append(agent.ask(*outcomes(agent), reply=Reply(prose(120))))
    assert {cause(each) for each in made} == {"first_call", "compaction", None}
    least = 4096 if format == "anthropic" else 1024
    for each, bill in zip(made, agent.provider.bills, strict=True):
        cache = each["trace"]["cache"]
        assert cache["cacheable"] == (cache["stable_tokens"] >= least)
        excess = cache["stable_tokens"] - bill.read
        assert -0.05 * bill.input < excess <= each["token_count"] - bill.input


def test_a_miss_names_its_cause(agent, tenant):
    facts = f"{path_of(tenant, 'u')}/facts"
    pin = {"text": "Lives in Oslo.", "key": "home", "pinned": True}
    agent.client.post(facts, pin).ok()
    first = agent.context(question("One"), answer("Yes."), question("Two"))
    assert cause(first) == "first_call"
    assert cause(agent.context()) is None
    assert cause(agent.context(documents=[{"id": "d", "text": "News."}])) == "tail_changed"
    assert cause(agent.context(system="New.", dry_run=True)) == "head_changed"
    assert cause(agent.context(format="openai", dry_run=True)) == "format_changed"
    agent.client.post(facts, pin | {"text": "Lives in Lima."}).ok()
    assert cause(agent.context()) == "fact_changed"
    agent.client.delete(f"{agent.path}/messages/{first['appended'][1]}").ok()
    assert cause(agent.context()) == "erasure"


@pytest.mark.parametrize("format", FORMATS)
def test_a_long_coding_turn_keeps_most_of_its_cache(agent, format):
    agent.fields |= {"format": format, "budget": 100_000, "system": POLICY}
    source = "".join(f"    total_{n} = compute(rows[{n}], limit)\n" for n in range(1250))[:50_000]
    step = Reply(None, [Call("read", '{"path":"a.py"}')], ["Next file."])
    agent.ask(question("Fix the build."), reply=step)
    for _ in range(200 if STRESS else 25):
        sent = agent.ask(*outcomes(agent, source), reply=step)["request"]
    assert json.dumps("Fix the build.") in json.dumps(sent)
    assert json.dumps(source) in json.dumps(sent)
    bills = agent.provider.bills
    assert sum(bill.read for bill in bills) > 0.55 * sum(bill.input for bill in bills)


def test_a_section_that_fills_the_room_is_not_cut_anew_at_every_step(agent):
    agent.fields["sections"] = [{"name": "log", "text": prose(9000), "truncate": "start"}]
    step = Reply(None, [Call("look")])
    assert agent.ask(question("Why?"), reply=step)["token_count"] > 7900
    causes = [cause(agent.ask(*outcomes(agent, prose(60)), reply=step)) for _ in range(10)]
    assert causes == ["tail_changed"] + [None] * 9


@pytest.mark.parametrize("ratio", [1.15, 1.55])
def test_an_estimate_starts_safe_and_comes_down_to_the_reports(agent, ratio):
    agent.api = agent.provider = Provider(Rules(anthropic_ratio=ratio))
    made = [agent.ask(question(prose(300, 100 * turn))) for turn in range(8)]
    assert {each["counting"] for each in made} == {"estimated"}
    assert made[-1]["token_count"] < 1.1 * made[-1]["provider_count"]


@pytest.mark.parametrize("ratio", [1.2, 1.5])
@pytest.mark.parametrize("padded", ["calls", "thinking", "images"])
def test_allowances_do_not_pull_the_estimate_below_the_truth(agent, ratio, padded):
    agent.api = agent.provider = Provider(Rules(anthropic_ratio=ratio))
    agent.fields["budget"] = 40_000
    made = [Call("look")] * (12 if padded == "calls" else 1)
    reply = Reply(None, made, [REDACTED] * (8 if padded == "thinking" else 0))
    agent.ask(question(prose(900)), reply=reply)
    for step in range(5):
        shown = [png(2000, 2000)] if padded == "images" and not step else "ok"
        agent.ask(*outcomes(agent, shown), reply=reply)
    plain = agent.context(*outcomes(agent), answer("Done."), question(prose(2700)), budget=9000)
    assert plain["provider_count"] <= plain["token_count"]


@pytest.mark.parametrize("wild", [0, 1, 900, 9000, 10**9])
def test_one_wild_report_neither_overflows_nor_wedges(agent, wild):
    agent.fields |= {"budget": 3500, "system": POLICY}
    for turn in range(12):
        agent.ask(question(prose(150, 50 * turn)))
        agent.usage = {"input_tokens": wild} if turn in (0, 6) else agent.usage


@pytest.mark.parametrize(
    "usage",
    [
        9000,
        {"prompt_tokens": 9000, "prompt_tokens_details": {"cached_tokens": 8000}},
        {"input_tokens": 9000, "input_tokens_details": {"cached_tokens": 8000}},
        {"input_tokens": 5, "cache_read_input_tokens": 8000, "cache_creation_input_tokens": 995},
    ],
)
def test_a_report_above_the_count_takes_effect_at_once(agent, usage):
    agent.fields |= {"format": "openai", "budget": 16000}
    first = agent.context(question(prose(3600)))
    second = agent.context(usage=usage)
    assert (first["counting"], second["counting"]) == ("exact", "estimated")
    assert first["token_count"] == first["provider_count"] < 9000 <= second["token_count"] < 9600


def test_calibration_does_not_move_a_cut(agent):
    agent.api = agent.provider = Provider(Rules(anthropic_ratio=1.2))
    agent.ask(question("Read it."), reply=Reply(None, [Call("look")]))
    agent.ask(*outcomes(agent, prose(30_000)))
    assert {cause(agent.ask(question(f"And {turn}?"))) for turn in range(6)} == {None}
