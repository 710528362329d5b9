"""all-MiniLM-L6-v2 on ONNX Runtime, which is the fastest common way to run it on a CPU."""

from collections.abc import Sequence

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384


class MiniLM:
    """`int8` is faster, and a little less accurate."""

    def __init__(self, *, int8: bool = False, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        weights = "onnx/model_quantized.onnx" if int8 else "onnx/model.onnx"
        onnxruntime.disable_telemetry_events()
        self.session = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, weights), options)
        tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=256)
        self.tokenizer = tokenizer.compile()

    def embed_one(self, text: str) -> np.ndarray:
        """A unit vector. Text past the model's 256 tokens is cut."""
        row = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": row, "attention_mask": row * 0 + 1, "token_type_ids": row * 0}
        mean = self.session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([self.embed_one(text) for text in texts])
