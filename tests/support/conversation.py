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
    """Also reuses ids, makes illegal ones, and writes arguments that are broken or huge."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed, call_chance=0.6)
        self._chance = random.Random(seed + 1)

    def __call__(self, prompt: Prompt) -> Reply:
        reply = super().__call__(prompt)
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
            return [*results(shape, *pairs), *due]
        if pairs and chance() < 0.5:
            self.late += results(shape, *pairs)
        if chance() < 0.08:
            due.append({"role": "system", "content": self.random.choice((SYSTEM, "Use euros."))})
        return [*due, question(self._question(), shape)]

    def disturb(self) -> Json:
        """Now and then changes the memory behind the agent's back. Gives fields for its call."""
        agent, luck = self.agent, self.random.random()
        user = agent.path.rpartition("/threads/")[0]
        if luck < 0.06:
            fact = {"text": f"Prefers {self._text(6)}", "key": "wish", "pinned": luck < 0.02}
            agent.client.post(f"{user}/facts", fact).ok()
        elif luck < 0.12 and (listed := agent.client.get(f"{agent.path}/messages")).status == 200:
            for held in self.random.sample(listed.json["items"], min(1, len(listed.json["items"]))):
                agent.client.delete(f"{agent.path}/messages/{held['id']}").ok()
        elif luck < 0.13:
            self.tools.append(f"tool_{len(self.tools)}")
        elif luck < 0.25:
            return {"documents": [{"id": "rules", "text": f"Rules: {self._text(200)}"}]}
        return {}

    def _text(self, most_words: int) -> str:
        return " ".join(self.random.choices(_WORDS, k=self.random.randint(1, most_words)))

    def _question(self) -> Content:
        luck = self.random.random()
        if luck < 0.1:
            return [self._text(20), png(100, 60)]
        if luck < 0.13 and self.agent.fields["budget"] >= 6000:
            return [Pdf(), self._text(20)]
        return self.random.choice(("", " ")) if luck < 0.16 else self._text(40)

    def _result(self) -> Content:
        luck = self.random.random()
        if luck < 0.12:
            return [png(300, 200)] if luck < 0.06 else [self._text(30), png(300, 200)]
        if luck < 0.15:
            return [Pdf()]
        return "" if luck < 0.2 else self._text(3000 if luck < 0.35 else 120)
