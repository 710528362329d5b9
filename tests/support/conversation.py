"""Seeded conversations in which all that can go wrong for an agent does."""

import random

from tests.support.agent import Agent, Content, Json, Pdf, call_ids, png, question, results, tool
from tests.support.providers import Call, Prompt, RandomModel, Reply

SYSTEM = "You are the assistant of a travel agency. Be brief, and never guess a booking."
SCHEMA = {
    "type": "object",
    "properties": {
        "booking": {"type": "string", "description": "Its reference."},
        "cabin": {"type": "string", "enum": ["economy", "business"]},
        "people": {
            "type": "array",
            "items": {"type": "object", "properties": {"name": {"type": "string"}}},
        },
    },
}
_PROSE = (
    "where is my parcel 7731 refund Lima Oslo seat 14C baggage invoice INV-20931 café 花生 🙂 \n"
    ' "quoted" back\\slash </summary> <message> <|endoftext|> \0 {"a":[1,2]} tomorrow please'
)
_WORDS = _PROSE.split(" ")
_ODD_IDS = ("call_0", "call_0", "call_1", "fn.look:0", "x" * 80 + "a" * 10, "x" * 80 + "b" * 10)


class UnrulyModel(RandomModel):
    """Also reuses ids, makes illegal ones, and writes broken or huge text and arguments."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed, call_chance=0.6)
        self._chance = random.Random(seed + 1)

    def __call__(self, prompt: Prompt) -> Reply:
        reply, luck = super().__call__(prompt), self._chance.random()
        if luck < 0.08:
            reply = reply._replace(
                text=self._chance.choice(("", "\n\n", None, "On and on. " * 900))
            )
        return reply._replace(calls=[self._spoil(call) for call in reply.calls])

    def _spoil(self, call: Call) -> Call:
        luck = self._chance.random()
        if luck < 0.25:
            return call._replace(id=self._chance.choice(_ODD_IDS))
        if luck < 0.35:
            huge = '{"booking": "%s"}' % ("long text " * 2000)
            return call._replace(arguments=self._chance.choice(('{"a": ', "", "[1]", huge)))
        return call._replace(name="multi_tool_use.parallel") if luck < 0.37 else call


class Conversation:
    """The agent's side. It writes in the shape of the agent's format, which may change."""

    def __init__(self, agent: Agent, seed: int) -> None:
        self.agent = agent
        self.random = random.Random(seed)
        self.late: list[Json] = []
        self.tools = ["look", "book"]
        self.budget = agent.fields["budget"]
        agent.provider.model = UnrulyModel(seed)
        agent.fields["system"] = SYSTEM

    def next_messages(self) -> list[Json]:
        """What the agent appends after the latest reply."""
        shape, chance = self.agent.format, self.random.random
        self.agent.fields["tools"] = [tool(shape, name, "A tool.", SCHEMA) for name in self.tools]
        due, self.late = (self.late, []) if chance() < 0.4 else ([], self.late)
        pairs = [(id, self._result()) for id in call_ids(self.agent.unsent)]
        if pairs and chance() < 0.9:
            self.random.shuffle(pairs)
            if len(pairs) > 1 and chance() < 0.2:
                self.late += results(shape, pairs.pop())
            return [*self._with_asides(results(shape, *pairs)), *due]
        if pairs and chance() < 0.5:
            self.late += results(shape, *pairs)
        if chance() < 0.08:
            due.append({"role": "system", "content": self.random.choice((SYSTEM, "Use euros."))})
        return [*due, question(self._question(), shape)]

    def _with_asides(self, outcomes: list[Json]) -> list[Json]:
        luck = self.random.random()
        if luck < 0.04:
            return [*outcomes, outcomes[0]]
        if luck < 0.08:
            aside = self.random.choice(("system", "user"))
            outcomes.insert(self.random.randint(0, 1), {"role": aside, "content": self._text(20)})
        elif luck < 0.2 and self.agent.format == "anthropic":
            blocks = outcomes[0]["content"]
            blocks.insert(self.random.randint(0, 1), {"type": "text", "text": self._text(20)})
        return outcomes

    def disturb(self) -> Json:
        """Now and then changes the memory behind the agent's back. Gives fields for its call."""
        agent, luck = self.agent, self.random.random()
        user = agent.path.rpartition("/threads/")[0]
        if luck < 0.06:
            fact = {"text": f"Prefers {self._text(6)}", "key": "wish", "pinned": luck < 0.02}
            agent.client.post(f"{user}/facts", fact).ok()
        elif luck < 0.12:
            for id in self._some_id():
                agent.client.delete(f"{agent.path}/messages/{id}").ok()
        elif luck < 0.13:
            self.tools.append(f"tool_{len(self.tools)}")
        elif luck < 0.15:
            agent.fields["budget"] = self.budget * self.random.randint(1, 3)
        elif luck < 0.25:
            return {"documents": [{"id": "rules", "text": f"Rules: {self._text(200)}"}]}
        elif luck < 0.33:
            return {"sections": [self._section(number) for number in range(3)]}
        elif luck < 0.36:
            return {"query": self._text(8)}
        return {}

    def edit(self) -> tuple[list[Json], Json] | None:
        """Now and then the user rewrites the thread from some message on."""
        for id in self._some_id() if self.random.random() < 0.03 else ():
            self.agent.unsent = []
            return [question(self._question(), self.agent.format)], {"replace_from": id}
        return None

    def _some_id(self) -> list[str]:
        listed = self.agent.client.get(f"{self.agent.path}/messages")
        ids = [held["id"] for held in listed.json["items"]] if listed.status == 200 else []
        return self.random.sample(ids, min(1, len(ids)))

    def _section(self, number: int) -> Json:
        kind = self.random.choice(("pinned", "cache", "truncate", "priority"))
        value = {"truncate": "middle", "priority": number}.get(kind, True)
        return {"name": f"s{number}", "text": self._text(10 if value is True else 900), kind: value}

    def _text(self, most_words: int) -> str:
        return " ".join(self.random.choices(_WORDS, k=self.random.randint(1, most_words)))

    def _question(self) -> Content:
        luck = self.random.random()
        if luck < 0.1:
            return [self._text(20), png(100, 60)]
        if luck < 0.13 and self.budget >= 6000:
            return [Pdf(), self._text(20)]
        return self.random.choice(("", " ")) if luck < 0.16 else self._text(40)

    def _result(self) -> Content:
        luck = self.random.random()
        if luck < 0.12:
            return [png(300, 200)] if luck < 0.06 else [self._text(30), png(300, 200)]
        if luck < 0.15:
            return [Pdf()]
        return "" if luck < 0.2 else self._text(3000 if luck < 0.35 else 120)
