"""tiktoken's encodings, built from the models folder so that nothing is downloaded."""

import functools
import os
from pathlib import Path
from unittest import mock

import tiktoken
from tiktoken.load import load_tiktoken_bpe
from tiktoken_ext import openai_public

MODELS = Path(os.environ.get("CONTEXTD_MODELS", Path(__file__).parents[2] / "build" / "models"))


@functools.cache
def encoding(name: str = "o200k_base") -> tiktoken.Encoding:
    """tiktoken's own definition of `name`, with its ranks read from the models folder."""

    def load_local(_url: str, expected_hash: str) -> dict[bytes, int]:
        return load_tiktoken_bpe(str(MODELS / f"{name}.tiktoken"), expected_hash)

    with mock.patch.object(openai_public, "load_tiktoken_bpe", load_local):
        return tiktoken.Encoding(**openai_public.ENCODING_CONSTRUCTORS[name]())


@functools.lru_cache(maxsize=1 << 16)
def count_tokens(text: str, name: str = "o200k_base") -> int:
    """Special tokens are plain text. Memoised, since a replay sends the same history again."""
    return len(encoding(name).encode_ordinary(text))
