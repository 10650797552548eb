"""Models for the tests: real ones from the hub, and a tiny random one that is made on the spot."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hermes_providers.embedded import EXTRA_MODULES

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Read on import, before the `home` fixture moves HOME, so that a real model is downloaded only once.
REAL_CACHE = os.environ.get("HF_HOME") or str(
    Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface")
)
OBTAIN = """
import asyncio, sys
from hermes_providers.embedded.weights import obtain

print(asyncio.run(obtain(sys.argv[1], False, str)).path)
"""


def need_extra():
    for module in EXTRA_MODULES:
        pytest.importorskip(module, reason="needs the extra: pip install '.[embedded]'")


def real_model(name):
    """The GGUF file of a model from the hub. Skips the test only if the hub cannot be had."""
    need_extra()
    done = subprocess.run(
        [sys.executable, "-c", OBTAIN, name], env=os.environ | {"HF_HOME": REAL_CACHE}, capture_output=True, text=True
    )
    if "The hub does not serve" in done.stderr or "Cannot download" in done.stderr:
        pytest.skip(f"the hub does not serve {name} here")
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


def without_network(*command):
    """The command, with loopback as its only network: a model that has a terminal may try anything."""
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare and ip, and leave to make a network namespace")
    return [*prefix, *command]


def tiny_model(**config):
    """The files of a one-layer Llama model, by name."""
    import numpy as np

    shapes = {"model.embed_tokens": (32, 32), "model.norm": (32,), "model.layers.0.self_attn.q_proj": (32, 32)}
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, shape in shapes.items():
        values = np.random.default_rng(0).normal(size=shape).astype("<f2").tobytes()
        header[f"{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": [len(data), len(data + values)]}
        data += values
    index = json.dumps(header).encode()
    sizes = {"hidden_size": 32, "intermediate_size": 32, "vocab_size": 32, "max_position_embeddings": 512}
    counts = {"num_attention_heads": 2, "num_hidden_layers": 1, "rms_norm_eps": 1e-5}
    vocabulary = {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}
    documents = {
        "config.json": {"model_type": "llama"} | sizes | counts | config,
        "tokenizer.json": {"model": vocabulary, "added_tokens": [], "pre_tokenizer": {"type": "ByteLevel"}},
        "tokenizer_config.json": {},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {"model.safetensors": len(index).to_bytes(8, "little") + index + data}


def save(files, folder):
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder
