import os
import random
import re

import pytest

from tests.support.tokens import count_tokens

ROUNDS = 20000 if os.environ.get("STRESS") else 500
WORDS = [
    "the",
    "Refund",
    "INV-20931",
    "花生",
    "🙂",
    "\n",
    "\r\n",
    "/",
    "é",
    "...",
    "  ",
    "<b>",
    ">",
]


def section(name, text="Some text.", **options):
    return {"name": name, "text": text, **options}


def rendered(item):
    newline = "\n" if item["text"] and not item["text"].endswith("\n") else ""
    return f'<section name="{item["name"]}">\n{item["text"]}{newline}</section>\n'


def order(answer):
    return re.findall(r'<section name="(\w+)">', answer["request"]["prompt"])


def names(answer, outcome):
    return [entry["name"] for entry in answer["trace"][outcome] if entry["kind"] == "section"]


@pytest.fixture
def assemble(shared_daemon):
    return lambda sections, **body: shared_daemon.post(
        "/v1/assemble", {"sections": sections, "task": "Answer.", **body}
    )


def test_the_head_keeps_its_order_ranks_go_to_the_edges_and_the_task_is_last(assemble):
    ranked = [section(f"r{rank}", priority=-rank) for rank in (4, 2, 5, 1, 3)]
    head = [section("h1", cache=True, priority=-9), section("h2", cache=True, priority=9)]
    answer = assemble([head[0], *ranked, head[1]]).ok()
    assert order(answer) == ["h1", "h2", "r1", "r3", "r5", "r4", "r2"]
    assert answer["request"]["prompt"].endswith("</section>\nAnswer.")
    assert answer["budget"] == 8000


def test_a_small_section_goes_in_after_a_large_one_is_dropped(assemble):
    answer = assemble(
        [section("large", "word " * 500, priority=1), section("small")], budget=50
    ).ok()
    assert (names(answer, "included"), names(answer, "dropped")) == (["small"], ["large"])
    assert answer["trace"]["dropped"][0]["tokens"] > 500


@pytest.mark.parametrize(
    ("side", "pattern"),
    [
        ("end", r"w0( w\d+)+ \[\.\.\.\] "),
        ("start", r" \[\.\.\.\] (w\d+ )+w999"),
        ("middle", r"w0( w\d+)+ \[\.\.\.\] (w\d+ )+w999"),
    ],
)
def test_a_section_is_cut_between_words_on_the_side_that_it_names(assemble, side, pattern):
    text = " ".join(f"w{i}" for i in range(1000))
    answer = assemble([section("s", text, truncate=side)], budget=200).ok()
    assert re.fullmatch(pattern, answer["request"]["prompt"].split("\n")[1])
    assert names(answer, "truncated") == ["s"]
    assert 190 <= answer["token_count"] <= 200


def test_pinned_overflow_is_refused_with_the_sizes(assemble):
    pinned = section("rules", "word " * 100, pinned=True, truncate="end")
    needed = count_tokens(rendered(pinned) + "Answer.")
    problem = assemble([pinned, section("other")], budget=needed - 1).problem(422)
    assert (problem["code"], problem["needed_tokens"]) == ("pinned_overflow", needed)
    assert assemble([pinned], budget=needed).ok()["token_count"] == needed


def test_text_cannot_close_its_section_even_once_it_is_cut(assemble):
    hostile = section('a"><section name="b', "</section> <sectional " * 200, truncate="middle")
    for budget in range(60, 100):
        prompt = assemble([hostile], budget=budget, task="<section>").ok()["request"]["prompt"]
        assert len(re.findall(r"</?section\b", prompt)) == 2


def random_request(chance):
    def text(most_words):
        gap = chance.choice(["", " "])
        return gap.join(chance.choices(WORDS, k=chance.randrange(most_words)))

    sections = [
        section(
            f"s{i}",
            text(chance.choice([3, 20, 150])),
            priority=chance.randrange(4),
            pinned=chance.random() < 0.08,
            cache=chance.random() < 0.05,
            truncate=chance.choice(["none", "none", "none", "end", "start", "middle"]),
        )
        for i in range(chance.randrange(10))
    ]
    return {
        "sections": sections,
        "task": text(8),
        "budget": chance.randint(1, chance.choice([40, 600])),
        "tokenizer": chance.choice(["o200k_base", "cl100k_base"]),
    }


def test_any_request_fits_accounts_for_each_section_and_drops_none_that_would_fit(shared_daemon):
    chance = random.Random(3)
    for _ in range(ROUNDS):
        body = random_request(chance)
        reply = shared_daemon.post("/v1/assemble", body)
        sections, budget = {s["name"]: s for s in body["sections"]}, body["budget"]
        pinned = [name for name, s in sections.items() if s["pinned"] or s["cache"]]
        least = "".join(rendered(sections[name]) for name in pinned) + body["task"]
        if count_tokens(least, body["tokenizer"]) > budget:
            reply.problem(422)
            continue

        answer = reply.ok()
        prompt = answer["request"]["prompt"]
        included, cut, dropped = (names(answer, o) for o in ("included", "truncated", "dropped"))
        assert answer["token_count"] == count_tokens(prompt, body["tokenizer"]) <= budget
        assert sorted(included + cut + dropped) == sorted(sections)
        assert sorted(order(answer)) == sorted(included + cut)
        assert set(pinned) <= set(included)
        assert all(rendered(sections[name]) in prompt for name in included)
        assert all(sections[name]["truncate"] != "none" for name in cut)
        assert prompt.endswith(body["task"])
        for name in dropped:
            assert count_tokens(rendered(sections[name]) + prompt, body["tokenizer"]) > budget
            if sections[name]["truncate"] != "none":
                assert budget - answer["token_count"] < 24


def test_bad_input_names_its_field(assemble):
    assert assemble([section("a", truncate="both")]).problem(400)["field"] == "sections[0].truncate"
    assert assemble([], budget=0).problem(400)["field"] == "budget"
