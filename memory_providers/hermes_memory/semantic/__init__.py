"""The `semantic` memory provider: local embeddings, which recall and session search add to their word ranking."""

from collections.abc import Callable, Mapping

from attrs import frozen

from hermes import Profile, hookimpl
from hermes_builtins.lib.extras import need_extra
from hermes_builtins.ranking.api import Meaning

EXTRA_MODULES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")


@frozen
class Settings:
    """`model` is a hub id or a folder, which holds `tokenizer.json` and the ONNX `file` of a mean-pooled encoder."""

    model: str = "Xenova/all-MiniLM-L6-v2"
    file: str = "onnx/model_quantized.onnx"


@hookimpl
def settings() -> Mapping[str, type]:
    return {"memory.semantic": Settings}


@hookimpl
def provides() -> Mapping[type, Callable[[Profile], object]]:
    def build(profile: Profile) -> Meaning:
        without = "Or do without it: `hermes config unset memory.provider`."
        need_extra("semantic", "The memory provider semantic", *EXTRA_MODULES, otherwise=without)
        from hermes_memory.semantic.embedder import Embedder

        chosen = profile.config.section("memory.semantic", Settings)
        return Embedder(profile, chosen.model, chosen.file)

    return {Meaning: build}
