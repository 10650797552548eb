import contextlib
import json
import re
from ctypes.util import find_library

import pytest

from hermes import HermesError
from hermes_builtins.frontends.voice.sound import as_wav, samples_of
from hermes_builtins.frontends.voice.speech_to_text import voice_note
from hermes_builtins.frontends.voice.text_to_speech import speak, speakable
from tests.helpers import Terminal, wait_until
from tests.providers.embedded.models import REAL_CACHE
from tests.sites import Site

WORDS = "the quick brown fox jumps over the lazy dog"
# A microphone that plays a file, and a speaker that writes one.
DEVICES = """pcm.!default {{ type asym
  capture.pcm {{ type file slave.pcm null file /dev/null infile "{0}/in.raw" format raw }}
  playback.pcm {{ type file slave.pcm null file "{0}/out.raw" format raw }} }}
"""


def was_understood(text):
    """The voice differs on each run, and about once in a hundred the smallest Whisper mishears a word."""
    return len(set(WORDS.split()) - set(re.findall("[a-z]+", text.lower()))) <= 2


@pytest.mark.real_model
@pytest.mark.timeout(600)
def test_spoken_words_come_back_as_text_from_a_file_and_in_the_chat(home, endpoint):
    pytest.importorskip("faster_whisper", reason="needs the extra `voice`")
    home.environ["HF_HOME"] = REAL_CACHE
    home.configure(
        stt={"local": {"model": "openai/whisper-tiny", "language": "EN"}}, voice={"max_recording_seconds": 5}
    )
    for arguments in (("say", f"{WORDS}.", "-o", "a.OGG"), ("transcribe", "a.OGG")):
        if "could not be fetched" in (done := home.run("voice", *arguments, timeout=300)).stderr:
            pytest.skip("the hub does not serve the models here")
    assert was_understood(done.stdout), done.stdout + done.stderr
    (home.workspace / "quiet.wav").write_bytes(as_wav(bytes(64_000), 16_000))
    assert home.run("voice", "transcribe", "quiet.wav").stdout == "\n"
    if not find_library("portaudio"):
        pytest.skip("the rest needs PortAudio")
    folder = home.path.parent
    (folder / "in.raw").write_bytes(samples_of((home.workspace / "a.OGG").read_bytes(), 16_000) + bytes(400_000))
    (folder / ".asoundrc").write_text(DEVICES.format(folder))
    endpoint.script("Good **morning** to you.")
    with Terminal(home) as terminal:
        terminal.type("/voice tts\n")
        terminal.expect("read out")
        terminal.type("\x02")
        terminal.expect("stopped at 5 s")
        terminal.type("\x02")
        terminal.expect("morning", 120)
        wait_until(lambda: (folder / "out.raw").exists() and any((folder / "out.raw").read_bytes()), 120)
    assert was_understood(endpoint.requests[0]["messages"][-1]["content"])


async def test_an_endpoint_for_both_gets_no_key_of_openais(home, open_session):
    with Site({"/audio/speech": (200, {}, b"sound"), "/audio/transcriptions": {"text": " Hello. "}}) as site:
        (home.path / ".env").write_text("OPENAI_API_KEY=sk-for-openai-only\n")
        home.configure(stt=(section := {"provider": "OpenAI", "openai": {"base_url": site.url}}), tts=section)
        session = await open_session()
        result = await session.call_tool("text_to_speech", {"text": "**Hi**", "output_path": "speech/hi.ogg"})
        assert json.loads(result.content)["file_path"] == str(home.workspace / "speech/hi.ogg")
        assert await voice_note(session.profile, "note.oga", b"sound") == "[Voice note] Hello."
    asked, heard = site.requests
    assert json.loads(asked.body).items() >= {"input": "Hi", "response_format": "opus"}.items()
    assert b'filename="note.ogg"' in heard.body and not heard.headers["Authorization"]


async def test_openai_is_asked_for_its_current_model_and_an_answer_without_text_is_explained(home, monkeypatch):
    with Site({"/audio/transcriptions": {"status": "ok"}}) as site:
        home.configure(stt={"provider": "openai", "openai": {"base_url": site.url, "api_key": "a-key"}})
        assert "Check stt.openai.base_url" in await voice_note(home.profile(), "a.ogg", b"sound")
        monkeypatch.setattr("hermes_builtins.frontends.voice.options.OPENAI", site.url)
        await voice_note(home.profile(), "a.ogg", b"sound")
    assert b"whisper-1" in site.requests[0].body and b"gpt-transcribe" in site.requests[1].body


@pytest.mark.parametrize(
    ("settings", "text", "problem"),
    [
        ({"provider": "edge"}, "Hi", "hermes config set tts.provider piper"),
        ({"provider": "openai"}, "Hi", "OPENAI_API_KEY"),
        ({}, " ... ", "must have words"),
        ({"piper": {"voice": "../x"}}, "Hi", "en_GB-cori-high|extras install voice"),
    ],
)
async def test_what_cannot_be_spoken_says_why(home, settings, text, problem):
    home.configure(tts=settings)
    with pytest.raises(HermesError, match=problem):
        await speak(home.profile(), text, "wav")


def test_markup_is_not_read_out():
    assert (
        speakable("# Plan\n- See [this](https://a.example) and `x`\n```py\ncode\n```")
        == "Plan\nSee this and x\n (code)"
    )


def test_a_file_that_is_no_audio_is_refused_and_a_playlist_is_not_followed(tmp_path):
    pytest.importorskip("av", reason="needs the extra `voice`")
    (tmp_path / "a.wav").write_bytes(as_wav(bytes(3200), 16_000))
    for data in (b"", b"text", b"ffconcat version 1.0\nfile a.wav\n"):
        with contextlib.chdir(tmp_path), pytest.raises(HermesError, match="no audio"):
            samples_of(data, 16_000)
