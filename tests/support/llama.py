"""llama.cpp's own server, on loopback, with small models from the Hugging Face hub.

The program is $LLAMA_SERVER, or on the PATH, or else installed from conda-forge. It and the
converted models go in the build folder.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gguf
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from tests.support.daemon import BINARY, wait_until

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
WRITER = "distilbert/distilgpt2"

# The writer only continues text, so the prompt ends where its answer should start.
WRITER_TEMPLATE = "{% for message in messages %}{{ message.content }}\n\n{% endfor %}In short, the"


def _program() -> str:
    prefix = BINARY.parent / "llama"
    program = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")
    if not program and not prefix.exists():
        if not shutil.which("micromamba"):
            sys.exit("Put llama.cpp's llama-server on the PATH, or micromamba to install it.")
        print(f"Installing llama.cpp from conda-forge into {prefix}", file=sys.stderr)
        install = ["create", "-qy", "-p", str(prefix), "-c", "conda-forge", "llama.cpp=9222=cpu*"]
        subprocess.run(["micromamba", *install], check=True, stdout=subprocess.DEVNULL)
    return program or str(prefix / "bin" / "llama-server")


def _read(repository: str, name: str) -> str:
    return Path(hf_hub_download(repository, name)).read_text()


def _describe_bert(out: gguf.GGUFWriter, config: Any) -> int:
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_layer_norm_eps(config["layer_norm_eps"])
    out.add_causal_attention(False)
    out.add_pooling_type(gguf.PoolingType.MEAN)
    out.add_token_type_count(config["type_vocab_size"])
    out.add_tokenizer_model("bert")

    # llama.cpp marks the pieces that start a word, where WordPiece marks the others.
    pieces = _read(EMBEDDER, "vocab.txt").rstrip("\n").split("\n")
    out.add_token_list(
        [p[2:] if p[:2] == "##" else p if p[0] + p[-1] == "[]" else f"▁{p}" for p in pieces]
    )
    return int(config["num_hidden_layers"])


def _describe_gpt2(out: gguf.GGUFWriter, config: Any) -> int:
    out.add_context_length(config["n_positions"])
    out.add_embedding_length(config["n_embd"])
    out.add_feed_forward_length(4 * config["n_embd"])
    out.add_head_count(config["n_head"])
    out.add_layer_norm_eps(config["layer_norm_epsilon"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("gpt-2")
    ids = json.loads(_read(WRITER, "vocab.json"))
    out.add_token_list(sorted(ids, key=ids.get))
    out.add_token_merges(_read(WRITER, "merges.txt").splitlines()[1:])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    return int(config["n_layer"])


def _convert(
    repository: str, family: gguf.MODEL_ARCH, describe: Callable[[gguf.GGUFWriter, Any], int]
) -> Path:
    path = BINARY.parent / f"{Path(repository).name}.gguf"
    if path.exists():
        return path
    out = gguf.GGUFWriter(path.with_suffix(".part"), gguf.MODEL_ARCH_NAMES[family])
    layers = describe(out, json.loads(_read(repository, "config.json")))
    out.add_block_count(layers)
    names = gguf.get_tensor_name_map(family, layers)
    for name, tensor in load_file(hf_hub_download(repository, "model.safetensors")).items():
        known = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if known and "pooler" not in name:
            transposed = family == gguf.MODEL_ARCH.GPT2 and known.startswith("blk.")
            out.add_tensor(known, tensor.T.copy() if transposed else tensor)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return path.with_suffix(".part").rename(path)


@contextmanager
def _serve(model: Path, *options: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [_program(), "--model", str(model), *options]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--offline"]
    log = model.with_suffix(".log")

    def is_ready() -> bool:
        assert server.poll() is None, log.read_text()[-4000:]
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
            return True
        return False

    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            wait_until(is_ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


@contextmanager
def embedder() -> Iterator[str]:
    """Gives its URL."""
    with _serve(_convert(EMBEDDER, gguf.MODEL_ARCH.BERT, _describe_bert), "--embeddings") as url:
        yield url


@contextmanager
def writer() -> Iterator[str]:
    model = _convert(WRITER, gguf.MODEL_ARCH.GPT2, _describe_gpt2)
    with _serve(model, "--jinja", "--chat-template", WRITER_TEMPLATE, "--parallel", "1") as url:
        yield url
