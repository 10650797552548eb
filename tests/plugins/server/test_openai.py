"""Chat Completions and Responses, through OpenAI's own client."""

import asyncio
import base64

import openai
import pytest
from openai.types.responses import Response

from hermes import Delta, HermesError, ProviderError, Reply, TurnEnded, Usage
from hermes.testing import call
from tests.helpers import eventually, plugin
from tests.plugins.server.serving import KEY, Held, connect, guarded, serving

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(20)).decode()


def client_of(server):
    return openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=KEY, http_client=server)


@pytest.fixture
def client(server):
    return client_of(server)


def user(text):
    return {"role": "user", "content": text}


async def chat(client, *messages, **keywords):
    return await client.chat.completions.create(model="hermes-agent", messages=list(messages), **keywords)


async def streamed(client, *messages):
    chunks = [chunk async for chunk in await chat(client, *messages, stream=True)]
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks), chunks


def texts(request):
    return [getattr(message, "text", None) for message in request.messages]


async def test_a_completion_carries_the_conversation_and_its_options(client, model):
    model.script(Reply("Four.", usage=Usage(30, 2, cache_read=10)))
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    messages = [{"role": "system", "content": "Be terse."}, user("Hi"), {"role": "assistant", "content": "Hello"}]
    done = await chat(client, *messages, user([{"type": "text", "text": "2+2?"}, image]), temperature=0, max_tokens=9)
    assert (done.choices[0].message.content, done.choices[0].finish_reason) == ("Four.", "stop")
    assert (done.usage.total_tokens, done.usage.prompt_tokens_details.cached_tokens) == (32, 10)
    [request] = model.requests
    assert request.prompt.endswith("Be terse.") and texts(request) == ["Hi", "Hello", "2+2?"]
    assert request.messages[-1].images[0].base64 == PNG and request.options == {"temperature": 0, "max_tokens": 9}
    assert [each.id async for each in client.models.list()] == ["hermes-agent"]


async def test_a_stream_tells_of_tools_and_the_next_request_goes_on_in_its_session(client, model):
    model.script(["Looking.", call("todo")], "Nothing to do.", "Sure.", "Again.")
    text, chunks = await streamed(client, user("Anything?"))
    assert text == "Looking.\n\nNothing to do." and chunks[-1].choices[0].finish_reason == "stop"
    assert [chunk.status for chunk in chunks if hasattr(chunk, "tool")] == ["running", "completed"]
    so_far = [user("Anything?"), {"role": "assistant", "content": text}, user("Sure?")]
    await chat(client, *so_far)
    assert model.requests[2].messages[:3] == model.requests[1].messages
    await chat(client, *so_far)  # as "regenerate" does
    assert texts(model.requests[3]) == ["Anything?", text, "Sure?"]


async def test_a_failure_is_an_error_and_the_client_does_not_run_the_turn_again(client, model):
    model.script(*[ProviderError("The model is gone.", status=400)] * 4)
    with pytest.raises(openai.InternalServerError, match="The model is gone") as raised:
        await chat(client, user("Hi"))
    assert raised.value.response.headers["X-Hermes-Completed"] == "false" and len(model.requests) == 1
    with pytest.raises(openai.APIError, match="The model is gone"):
        await streamed(client, user("Hi"))
    with pytest.raises(openai.InternalServerError, match="The model is gone"):
        await client.responses.create(model="any", input="Hi")
    last = [event async for event in await client.responses.create(model="any", input="Hi", stream=True)][-1]
    assert last.type == "response.failed" and "The model is gone" in last.response.error.message


async def test_a_cut_off_answer_says_so(client, model):
    model.script(*[Reply("Once upon", finish="length")] * 3)
    done = (await chat(client, user("A story"))).choices[0]
    assert (done.message.content, done.finish_reason) == ("Once upon", "length")
    assert (await streamed(client, user("A story")))[1][-1].choices[0].finish_reason == "length"
    response = await client.responses.create(model="any", input="A story")
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")


async def test_what_plugins_do_to_a_turn_reaches_the_client(home, model, launched):
    async def before_message(message):
        if "forbidden" in message.text:
            raise HermesError("Not that.")

    async def finish_turn():
        return TurnEnded("completed", "Replaced.")

    def breaks_off(request):
        request.emit(Delta("text", "Hal"))
        request.emit(Delta("reset"))
        return "Whole."

    model.script("Secret.", "Secret.", breaks_off)
    async with serving(home, model, rail=plugin(before_message=before_message, finish_turn=finish_turn)) as server:
        client = client_of(server)
        with pytest.raises(openai.BadRequestError, match="Not that"):
            await chat(client, user("forbidden"))
        assert (await chat(client, user("Hi"))).choices[0].message.content == "Replaced."
        assert (await client.responses.create(model="any", input="Hi")).output_text == "Replaced."
        text, _ = await streamed(client, user("Hi"))
        assert text == "Hal\n\n[That reply broke off. It starts again.]\n\nWhole.\n\nReplaced."


async def test_hanging_up_stops_the_turn(server, client, model):
    model.script(held := Held("One"))
    stream = await chat(client, user("Count"), stream=True)
    await held.reached.wait()
    await stream.close()
    assert (await server.events(stream.response.headers["X-Hermes-Run-Id"]))[-1]["event"] == "run.cancelled"


async def test_a_call_that_needs_approval_is_refused_or_parked_as_configured(home, server, client, model, launched):
    model.script(call("launch", what="a"), "I may not.", call("launch", what="b"), "Launched.")
    assert (await chat(client, user("Go"))).choices[0].message.content == "I may not." and not launched
    home.configure(approvals={"mode": "manual", "unattended": "park"})
    async with serving(home, model, rockets=guarded(launched)) as parking:
        with pytest.raises(openai.ConflictError, match="waits for an answer") as raised:
            await chat(client_of(parking), user("Go"))
        await parking.json(
            "POST", f"/v1/runs/{raised.value.response.headers['X-Hermes-Run-Id']}/approval", {"choice": "once"}
        )
        await eventually(lambda: launched == ["b"])


async def test_a_question_in_the_middle_of_a_call_does_not_hold_up_the_request(home, model):
    model.script(call("connect"), "Connected.")
    home.configure(approvals={"mode": "manual", "unattended": "park"})
    async with serving(home, model, network=plugin(connect)) as server:
        with pytest.raises(openai.ConflictError, match="waits for an answer") as raised:
            await asyncio.wait_for(chat(client_of(server), user("Go")), 20)
        run = raised.value.response.headers["X-Hermes-Run-Id"]
        await server.json("POST", f"/v1/runs/{run}/approval", {"choice": "once"})
        assert (await server.events(run))[-1]["output"] == "Connected."


async def test_requests_for_one_session_take_turns_and_a_repeated_one_runs_once(client, model):
    model.script(*[lambda request: f"Re: {request.messages[-1].text}"] * 6)
    one = {"X-Hermes-Session-Id": "shared", "X-Hermes-Session-Key": "ada"}
    answers = await asyncio.gather(*(chat(client, user(f"m{n}"), extra_headers=one) for n in range(5)))
    assert [done.choices[0].message.content for done in answers] == [f"Re: m{n}" for n in range(5)]
    assert len(model.requests[-1].messages) == 9 and model.requests[-1].session.user == "ada"
    again = await asyncio.gather(*(chat(client, user("x"), extra_headers={"Idempotency-Key": "k"}) for _ in range(3)))
    assert len({done.id for done in again}) == 1 and len(model.requests) == 6
    with pytest.raises(openai.UnprocessableEntityError):
        await chat(client, user("y"), extra_headers={"Idempotency-Key": "k"})


async def test_a_session_that_was_deleted_elsewhere_starts_anew(home, client, model):
    model.script("One.", "Two.", "Three.", "Four.")
    named = {"X-Hermes-Session-Id": "mine"}
    for text in ("a", "b"):
        await chat(client, user(text), extra_headers=named)
    async with home.profile() as other:
        await (await other.store()).until_released("mine")
        await (await other.store()).delete("mine")
    for text in ("c", "d"):
        await chat(client, user(text), extra_headers=named)
    assert [message.text for message in model.requests[-1].messages] == ["c", "Three.", "d"]


async def test_responses_chain_branch_and_are_stored(client, model):
    model.script(call("todo"), "One.", "Two.", "Other.", "Replayed.")
    first = await client.responses.create(model="any", input="a", instructions="Be terse.")
    Response.model_validate(first.to_dict())
    assert [item.type for item in first.output] == ["function_call", "function_call_output", "message"]
    async with client.responses.stream(model="any", input="b", previous_response_id=first.id) as stream:
        assert (await stream.get_final_response()).output_text == "Two."
    await client.responses.create(model="any", input="c", previous_response_id=first.id)
    assert texts(model.requests[-1]) == ["a", "", None, "One.", "c"] and "Be terse." in model.requests[-1].prompt
    unstored = await client.responses.create(model="any", input=[user("a"), *first.output, user("d")], store=False)
    assert texts(model.requests[-1]) == ["a", "", None, "One.", "d"]
    assert await client.responses.retrieve(first.id) == first
    await client.responses.delete(first.id)
    for gone in (first, unstored):
        with pytest.raises(openai.NotFoundError):
            await client.responses.retrieve(gone.id)


async def test_a_named_conversation_goes_on_and_a_background_response_can_be_cancelled(client, model):
    model.script("One.", held := Held())
    await client.responses.create(model="any", input="a", conversation="garden")
    response = await client.responses.create(model="any", input="b", conversation="garden", background=True)
    await held.reached.wait()
    assert response.status == "in_progress" and texts(model.requests[-1]) == ["a", "One.", "b"]
    assert (await client.responses.cancel(response.id)).status == "cancelled"


async def test_the_receipt_is_a_field_beside_the_answer(client, model):
    model.script(*[call("absent"), "Done."] * 3)
    done = await chat(client, user("One"))
    text, chunks = await streamed(client, user("Two"))
    response = await client.responses.create(model="hermes-agent", input="Three")
    assert done.choices[0].message.content == text == response.output_text == "Done."
    assert {each.receipt["text"] for each in (done, chunks[-1], response)} == {"Receipt: 1 call failed: absent (error)"}
