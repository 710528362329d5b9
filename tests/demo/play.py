"""Plays the scripted conversation against a throw-away daemon, and shows what happens."""

from __future__ import annotations

import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.demo.script import SYSTEM, TURNS, Turn
from tests.support.daemon import Client, Daemon, path_of

BUDGET = 1000
BAR_WIDTH = 36
USER = path_of("travel", "traveller")
THREAD = f"{USER}/threads/portugal"
SHADES = {"head": "█", "summary": "▓", "history": "▒", "tail": "░", "task": "■"}
COLOURS = {"head": 90, "summary": 35, "history": 34, "tail": 33, "task": 32}


def painted(text: str, colour: int) -> str:
    return f"\033[{colour}m{text}\033[0m" if sys.stdout.isatty() else text


def converse(client: Client) -> Iterator[tuple[int, Turn, dict[str, Any]]]:
    """Makes an agent's calls, and yields the last context of each turn."""
    for number, turn in enumerate(TURNS, 1):
        appends = [[{"role": "user", "content": turn.question}]]
        if turn.tool:
            appends.append(turn.steps(number))
        contexts = [
            client.post(f"{THREAD}/context", {"append": a, "system": SYSTEM, "budget": BUDGET}).ok()
            for a in appends
        ]
        answer = {"role": "assistant", "content": turn.answer}
        client.post(f"{THREAD}/messages", {"append": [answer]}).ok()
        contexts[-1]["trace"]["compacted"] = any(c["trace"]["compacted"] for c in contexts)
        yield number, turn, contexts[-1]


def bar(parts: dict[str, int]) -> str:
    drawn, tokens, cells = "", 0, 0
    for part, shade in SHADES.items():
        tokens += parts[part]
        width = round(tokens * BAR_WIDTH / BUDGET) - cells
        drawn += painted(shade * width, COLOURS[part])
        cells += width
    return drawn + " " * (BAR_WIDTH - cells)


def heading(text: str) -> None:
    print(f"\n{painted(text, 1)}")


def show_turns(client: Client) -> dict[str, Any]:
    heading(f"1. Forty turns, each within a budget of {BUDGET} tokens")
    print("   " + "  ".join(f"{painted(s, COLOURS[p])} {p}" for p, s in SHADES.items()))
    for number, turn, context in converse(client):
        note = "compacted" if context["trace"]["compacted"] else ""
        said = textwrap.shorten(turn.question, 40, placeholder="...")
        sizes = f"|{bar(context['trace']['parts'])}| {context['token_count']:4}"
        print(f"{number:5} {sizes} {note:9} {said}")
    return context


def show_recall(context: dict[str, Any]) -> None:
    heading("2. Turn 3 left the history long ago, and turn 40 needs it. The prompt has:")
    for message in context["request"]["messages"]:
        for line in (message.get("content") or "").splitlines():
            if "shellfish" in line:
                print(f"   {line}")


def show_explanation(client: Client, text: str) -> None:
    found = client.post(f"{THREAD}/explain", {"text": text}).ok()
    where = f" (in the {found['part']})" if found["part"] else ""
    print(f"   {text!r}: {painted(found['verdict'], 1)}{where}")
    print(textwrap.indent(textwrap.fill(found["explanation"], 90), " " * 6))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Daemon(Path(folder)) as daemon:
        show_recall(show_turns(daemon))

        heading("3. What did the model see on turn 40?")
        for text in ("shellfish", "yellow tram"):
            show_explanation(daemon, text)

        heading("4. The traveller asks for the allergy to be forgotten, and then for all to be")
        receipt = daemon.post(f"{USER}/erase?reference=DSR-1", {"containing": "shellfish"})
        print(f"   {receipt.body.decode()}")
        show_explanation(daemon, "shellfish")
        print(f"   {daemon.delete(f'{USER}?confirm=traveller&reference=DSR-2').body.decode()}")
        print(f"   An export now answers {daemon.get(f'{USER}/export').status}.")


if __name__ == "__main__":
    main()
