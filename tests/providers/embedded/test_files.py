"""Reading, choosing and converting model files."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hermes import HermesError
from tests.providers.embedded.models import need_extra, save, tiny_model

need_extra()

import gguf  # noqa: E402
import numpy as np  # noqa: E402

from hermes_providers.embedded import smollm  # noqa: E402
from hermes_providers.embedded.convert import LLAMA_3_WORDS, convert  # noqa: E402
from hermes_providers.embedded.header import read_header  # noqa: E402
from hermes_providers.embedded.hub import choose_gguf  # noqa: E402

SHARDS = ["BF16/m-BF16-00001-of-00002.gguf", "BF16/m-BF16-00002-of-00002.gguf"]
REPO = ["README.md", "m-Q8_0.gguf", "m-Q4_K_M.gguf", "m-UD-Q4_K_M.gguf", "mmproj-F16.gguf", *SHARDS]


@pytest.fixture
def converted(tmp_path):
    convert(save(tiny_model(), tmp_path / "tiny"), tmp_path / "tiny.gguf", "tiny", print)
    return tmp_path / "tiny.gguf"


def test_conversion_keeps_the_weights_and_pairs_the_rotated_rows(converted):
    found = {t.name: gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(converted).tensors}
    source = np.random.default_rng(0).normal(size=(32, 32))
    assert np.allclose(found["token_embd.weight"], source, atol=0.03)
    assert np.allclose(found["blk.0.attn_q.weight"][[0, 1, 2, 16, 17]], source[[0, 8, 1, 16, 24]], atol=0.03)


def test_smollm3_is_converted_as_itself_and_gets_our_template(tmp_path, converted):
    files = tiny_model(model_type="smollm3", no_rope_layers=[1, 1, 1, 0])
    steps = [{"type": "Split", "pattern": {"Regex": LLAMA_3_WORDS}}, {"type": "ByteLevel"}]
    tokenizer = json.loads(files["tokenizer.json"]) | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}
    files["tokenizer.json"] = json.dumps(tokenizer).encode()
    shares = []
    convert(save(files, tmp_path / "three"), tmp_path / "three.gguf", "three", shares.append)
    header = read_header(tmp_path / "three.gguf")
    assert (header["smollm3.context_length"], header["tokenizer.ggml.pre"]) == (512, "smaug-bpe")
    assert 0 < shares[0] < shares[-1] == 1
    assert "/no_think" in smollm.template(header)
    assert smollm.template(read_header(converted)) == ""


def test_a_table_converted_in_blocks_is_the_same(tmp_path, converted, monkeypatch):
    monkeypatch.setattr("hermes_providers.embedded.convert.ROWS_AT_ONCE", 5)
    convert(tmp_path / "tiny", tmp_path / "blocks.gguf", "tiny", print)
    assert (tmp_path / "blocks.gguf").read_bytes() == converted.read_bytes()


def test_the_header_agrees_with_the_official_reader(converted):
    fields = gguf.GGUFReader(converted).fields
    plain = {key: field.contents() for key, field in fields.items() if len(field.types) == 1 and key[:4] != "GGUF"}
    assert {key: value for key, value in read_header(converted).items() if value is not None} == plain


@settings(derandomize=True, max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(at=st.integers(0, 1200), junk=st.binary(min_size=1, max_size=8), cut=st.booleans())
def test_a_damaged_header_is_read_or_named(converted, at, junk, cut):
    data, damaged = converted.read_bytes(), converted.with_name("damaged.gguf")
    damaged.write_bytes(data[:at] + junk + (b"" if cut else data[at + len(junk) :]))
    try:
        assert isinstance(read_header(damaged), dict)
    except HermesError as error:
        assert "damaged.gguf is not a whole GGUF" in str(error)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"config.json": b'{"model_type": "qwen3"}'}, "is a qwen3 model"),
        ({"config.json": b'{"model_type": "llama", "rope_scaling": {"factor": 8}}'}, "rope_scaling"),
        ({"config.json": b'{"model_type": "smollm3", "no_rope_layers": [1, 0]}'}, "arranges its layers"),
        ({"tokenizer.json": b'{"pre_tokenizer": {"type": "Split", "pattern": {"Regex": " "}}}'}, "tokenizer of tiny"),
        ({"config.json": b"{"}, "config.json is not valid JSON"),
        ({"tokenizer.json": b'{"pre_tokenizer": null}'}, "tokenizer of tiny"),
        ({"model.safetensors": tiny_model()["model.safetensors"][:-10]}, "damaged"),
    ],
)
def test_what_cannot_be_converted_is_named_and_leaves_nothing(tmp_path, change, cause):
    with pytest.raises(HermesError, match=cause):
        convert(save(tiny_model() | change, tmp_path / "tiny"), tmp_path / "tiny.gguf", "tiny", print)
    assert [path.name for path in tmp_path.iterdir()] == ["tiny"]


@pytest.mark.parametrize(
    ("wanted", "files"),
    [("", ["m-Q4_K_M.gguf"]), ("q8_0", ["m-Q8_0.gguf"]), ("m-Q8_0.gguf", ["m-Q8_0.gguf"]), ("BF16", SHARDS)],
)
def test_a_build_is_chosen_by_its_quantisation(wanted, files):
    assert choose_gguf(REPO, wanted, "o/m") == files


def test_a_missing_build_lists_the_others():
    with pytest.raises(HermesError, match=r"no F16 build.*m-Q8_0\.gguf"):
        choose_gguf(REPO, "F16", "o/m")
