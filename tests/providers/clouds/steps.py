"""What the tests of each cloud do alike."""

from hermes import ProviderError, Request, ToolSpec, UserMessage
from tests.providers.fake import error, says

NOTE = ToolSpec("note", "Keep a note.", {"type": "object", "properties": {"text": {"type": "string"}}})


def answer(wire, step):
    if isinstance(step, ProviderError):
        return error(step.status, str(step))
    return says(wire, step.text, [(call.id, call.name, call.arguments) for call in step.calls])


async def ask(profile, *messages, tools=(NOTE,), **options):
    """The configured model, with no retries around it."""
    choice = await profile.choose_model()
    provider = await profile.provider(choice)
    return await provider.reply(Request(choice, "Be brief.", messages or [UserMessage("hi")], tools, options))


def once(home, *messages, **options):
    profile = home.profile()
    return profile.run(ask(profile, *messages, **options))


def tokens_sent(server):
    return [seen.headers["authorization"].removeprefix("Bearer ") for seen in server.seen]


def files_holding(home, secret):
    return [path.name for path in home.path.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
