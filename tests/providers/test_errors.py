"""Refusals: how they are read, repaired, retried and got around."""

# ruff: noqa: E501
import asyncio
import time
from email.utils import formatdate

import pytest

from hermes import ContextOverflow, Delta, HermesError, ProviderError, Reply
from tests.providers.fake import CHAT, MESSAGES, RESPONSES, Answer, chunk, error, plain, says, sse


async def refusal(server, ask, answer, **options):
    server.answers.append(answer)
    with pytest.raises(ProviderError) as caught:
        await ask(**options)
    return caught.value


@pytest.mark.parametrize(
    ("wire", "answer", "status", "retryable"),
    [
        (CHAT, error(400, "the words"), 400, False),
        (CHAT, plain([{"error": {"message": "the words"}}], 503), 503, True),
        (CHAT, plain({"message": "the words"}, 408), 408, True),
        (CHAT, plain({"detail": [{"msg": "the words", "loc": ["body"]}]}, 422), 422, False),
        (CHAT, plain("<html><style>p{}</style><p>the\nwords</p>", 502), 502, True),
        (CHAT, plain({"error": {"message": "Upstream", "metadata": {"raw": "the words"}}}, 429), 429, True),
        (CHAT, error(429, "the words", "insufficient_quota"), 429, False),
        (CHAT, error(429, "the words: GenerateRequestsPerDay"), 429, False),
        (CHAT, error(500, "the words", x_should_retry="false"), 500, False),
        (CHAT, error(400, "the words", x_should_retry="true"), 400, True),
        (CHAT, error(413, "the words: tokens per minute (TPM); reduce the length of the messages"), 413, False),
        (CHAT, error(200, "the words", 402), 402, False),
        (CHAT, sse(chunk(content="a"), chunk("error") | {"error": {"code": 502, "message": "the words"}}), 502, True),
        (CHAT, sse(chunk() | {"x_groq": {"error": "the words"}}), 500, True),
        (RESPONSES, sse({"type": "error", "code": "rate_limit_exceeded", "message": "the words"}), 429, True),
        (RESPONSES, sse({"type": "response.failed", "response": {"error": {"message": "the words"}}}), 500, True),
        (MESSAGES, sse({"type": "error", "error": {"type": "overloaded_error", "message": "the words"}}), 529, True),
    ],
)
async def test_errors_carry_status_and_words(server, connect, wire, answer, status, retryable):
    failure = await refusal(server, connect(wire), answer)
    assert (type(failure), failure.status, failure.retryable) == (ProviderError, status, retryable)
    assert "the words" in str(failure)
    assert answer.status == 200 or f"HTTP {status}" in str(failure)


async def test_wait_hints(server, connect):
    ask = connect()
    for answer, seconds in [
        (error(429, "", retry_after_ms="250", retry_after="9"), 0.25),
        (error(429, "", retry_after="1.5"), 1.5),
        (error(429, "", retry_after=formatdate(time.time() + 60, usegmt=True)), pytest.approx(60, abs=10)),
        (plain([{"error": {"message": "Check your billing", "details": [{"retryDelay": "45.8s"}]}}], 429), 45.8),
        *((error(429, "", retry_after=bad), None) for bad in ("-1", "nan", "inf", "soon")),
    ]:
        failure = await refusal(server, ask, answer)
        assert (failure.retry_after, failure.retryable) == (seconds, True)


@pytest.mark.parametrize(
    "words",
    [
        "prompt is too long: 210000 tokens > 200000 maximum",
        "Your input exceeds the context window of this model",
        "The input token count (1200000) exceeds the maximum",
        "This model's maximum prompt length is 131072",
        "Please reduce the length of the messages",
        "the request exceeds the available context size",
        "The number of tokens to keep is greater than the context length",
        "maximum context length is 8192 tokens. However, you requested 17000 tokens (9000 in the messages, 8000 in the completion)",
    ],
)
async def test_overflow(server, connect, words):
    assert isinstance(await refusal(server, connect(), error(400, words), max_tokens=8000), ContextOverflow)


@pytest.mark.parametrize(
    ("words", "most"),
    [
        (
            "'max_tokens' is too large: 393216. This model's maximum context length is 262144 tokens and your request has 1000 input tokens (393216 > 262144 - 1000).",
            261_144,
        ),
        ("max_tokens=393216 cannot be greater than max_model_len=max_total_tokens=262144.", 262_143),
        (
            "maximum context length is 200000 tokens. However, you requested about 583216 tokens (180000 of text input, 10000 of tool input, 393216 in the output).",
            10_000,
        ),
        (
            "max_tokens: 393216 > 64000, which is the maximum allowed number of output tokens for claude-4-20250514",
            64_000,
        ),
        ("input length and `max_tokens` exceed context limit: 190000 + 393216 > 200000", 10_000),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
    ],
)
async def test_an_output_limit_that_is_too_large_is_lowered(server, connect, words, most):
    server.answers += [error(400, words), says()]
    assert (await connect(max_tokens=393_216)()).text == "ok"
    assert most // 2 <= server.body["max_tokens"] <= most


async def test_what_a_server_refuses_is_learned(home, server, connect):
    server.answers += [
        error(400, "Unknown field: stream_options"),
        error(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
        error(422, "reasoning_effort is not supported"),
        says(),
        says(),
    ]
    ask = connect()
    for _ in range(2):
        await ask(max_tokens=2000, reasoning_effort="low", tools=())
    assert set(server.body) == {"model", "stream", "messages", "max_completion_tokens"}
    assert len(server.seen) == 5 and len(home.notices) == 1 and "reasoning_effort" in home.notices[0]


async def test_a_key_is_not_redirected_or_shown(server, other, connect):
    ask = connect(api_key="sk-very-secret")
    assert "redirect" in str(await refusal(server, ask, plain("", 307, location=f"{other.url}/chat/completions")))
    assert "very-secret" not in str(await refusal(server, ask, error(401, "Bad key sk-very-secret")))
    assert not other.seen
    with pytest.raises(HermesError, match="not ASCII") as caught:
        connect(api_key="sk-“pasted”")
    assert "pasted" not in str(caught.value)


async def test_an_overload_notice_sent_as_text_is_no_answer(server, connect):
    notice = "Our servers are currently overloaded. Please try again later."
    assert (await refusal(server, connect(), sse(chunk("stop", content=notice)))).retryable
    server.answers.append(says(CHAT, notice))  # with tokens counted, a model wrote it
    assert (await connect()()).text == notice


async def test_silence_and_nonsense(server, connect):
    assert "within 0.05 s" in str(await refusal(server, connect(timeout=0.05), Answer([5])))
    for nonsense in (plain("<html>Welcome</html>"), sse({"choices": "x"}), sse(chunk(content=7))):
        assert "Check base_url" in str(await refusal(server, connect(), nonsense))


async def test_a_retry_waits_as_told_and_withdraws_streamed_text(home, server, start):
    home.configure(model=server.config())
    server.answers += [sse(chunk(content="par")), error(429, "slow down", retry_after="0.2"), says()]
    session, events = await start(), []
    session.listen(events.append)
    began = time.monotonic()
    assert (await session.send("hi")).answer == "ok"
    assert time.monotonic() - began >= 0.2
    deltas = [event for event in events if isinstance(event, Delta)]
    assert [delta.kind for delta in deltas] == ["text", "reset", "notice", "notice", "text"]
    assert "HTTP 429: slow down" in deltas[3].text


@pytest.mark.parametrize(
    ("answer", "setting", "sent"),
    [
        (error(500, "boom"), None, 3),
        (error(500, "boom"), "2", 2),
        (error(500, "boom"), 0, 1),
        (error(401, "boom"), 5, 1),
        (error(429, "boom", retry_after="600"), 5, 1),
    ],
)
async def test_giving_up(home, server, start, answer, setting, sent):
    home.configure(model=server.config(), agent={"api_max_retries": setting})
    server.answers += [answer] * 5
    ending = await (await start()).send("hi")
    assert (ending.status, len(server.seen)) == ("failed", sent)
    assert f"HTTP {answer.status}: boom" in ending.reason


async def test_a_wait_can_be_interrupted(home, server, start):
    home.configure(model=server.config())
    server.answers.append(error(429, "later", retry_after="100"))
    session, waiting = await start(), asyncio.Event()
    session.listen(lambda event: isinstance(event, Delta) and waiting.set())
    turn = asyncio.create_task(session.send("hi"))
    await waiting.wait()
    await session.cancel()
    assert (await asyncio.wait_for(turn, 10)).status == "interrupted"


async def test_a_fallback_serves_the_rest_of_the_turn(home, server, other, start):
    spare = {"provider": "custom", "model": "spare", "base_url": other.url}
    home.configure(
        model=server.config(api_key="main-key-123"),
        fallback_providers=[{"provider": "no-such", "model": "x"}, {"model": "half"}, spare],
        fallback_model=spare,
    )
    server.answers += [error(402, "no credit"), says(CHAT, "main"), error(402, "no credit")]
    other.answers += [says(CHAT, "", [("x", "note", "{}")]), says(CHAT, "spare"), error(403, "not me")]
    session = await start()
    assert [(await session.send("hi")).answer for _ in range(2)] == ["spare", "main"]
    assert [reply.model for reply in session.history.entries(Reply)] == ["spare", "spare", "m"]
    assert "authorization" not in other.seen[0].headers
    reason = (await session.send("hi")).reason
    assert all(words in reason for words in ("402: no credit", "no-such", "403: not me")) and len(other.seen) == 3
    assert any("needs both provider and model" in notice for notice in home.notices)


@pytest.mark.usefixtures("in_process")
def test_a_status_stated_inside_a_reply_reaches_the_user(home, server):
    home.configure(model=server.config())
    server.answers.append(plain({"error": {"message": "Out of credits", "code": 402}}))
    run = home.run("-z", "hi")
    assert (run.returncode, "error 402: Out of credits" in run.stderr) == (1, True), run.stderr
