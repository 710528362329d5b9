"""semantic-router's top route and its score for each query, on MiniLM's vectors."""

import json
import sys

import numpy as np
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder


def route(
    texts: list[str], vectors_file: str, examples: dict[str, list[str]], queries: list[str]
) -> list[tuple[str, float]]:
    vectors = dict(zip(texts, np.load(vectors_file), strict=True))

    class Encoder(DenseEncoder):  # type: ignore[misc]
        def __call__(self, docs: list[str]) -> list[np.ndarray]:
            return [vectors[text] for text in docs]

    routes = [Route(name=name, utterances=utterances) for name, utterances in examples.items()]
    router = IndexedRouter(Encoder(name="all-MiniLM-L6-v2"), routes, aggregation="sum")
    return [(choice.name, float(choice.confidence)) for choice in map(router, queries)]


if __name__ == "__main__":
    print(json.dumps(route(**json.load(sys.stdin))))
