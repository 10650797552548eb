"""Bedrock's answers, and its check of a signature, written from AWS's descriptions and without botocore."""

import hashlib
import hmac
import json
import re
import struct
import zlib
from urllib.parse import quote

from tests.providers.fake import Answer, parts_of, plain


def frame(kind, fields):
    failed = kind.endswith("Exception")
    named = {":message-type": "exception" if failed else "event", ":exception-type" if failed else ":event-type": kind}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(fields).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def events(text="", calls=(), thought="", stop=None):
    yield "messageStart", {"role": "assistant"}
    thinking = [{"reasoningContent": {"text": part}} for part in parts_of(thought, 3)]
    blocks = [(None, [*thinking, {"reasoningContent": {"signature": "SIGNED"}}])] * bool(thought)
    blocks += [(None, [{"text": part} for part in parts_of(text, 3)])] * bool(text)
    for id, name, arguments in calls:
        blocks.append(({"toolUseId": id, "name": name}, [{"toolUse": {"input": p}} for p in parts_of(arguments, 3)]))
    for index, (call, deltas) in enumerate(blocks):
        if call:
            yield "contentBlockStart", {"contentBlockIndex": index, "start": {"toolUse": call}}
        yield from (("contentBlockDelta", {"contentBlockIndex": index, "delta": delta}) for delta in deltas)
        yield "contentBlockStop", {"contentBlockIndex": index}
    yield "messageStop", {"stopReason": stop or ("tool_use" if calls else "end_turn")}
    usage = {"inputTokens": 30, "outputTokens": 20, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 10}
    yield "metadata", {"usage": usage | {"totalTokens": 120}, "metrics": {"latencyMs": 1}}


def stream(*events):
    data = b"".join(frame(*event) for event in events)
    return Answer(parts_of(data, 97), headers=(("content-type", "application/vnd.amazon.eventstream"),))


def says(text="ok", *more, **keywords):
    return stream(*events(text, *more, **keywords))


def error(status, message):
    return plain({"message": message}, status)


def signed_scope(seen, secret):
    """The key's id, region and service, once the signature is found to be right."""
    form = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    id, scope, names, signature = re.fullmatch(form, seen.headers["authorization"]).groups()
    headers = "".join(f"{name}:{seen.headers[name]}\n" for name in names.split(";"))
    request = "\n".join(["POST", quote(seen.path), "", headers, names, hashlib.sha256(seen.data).hexdigest()])
    text = ["AWS4-HMAC-SHA256", seen.headers["x-amz-date"], scope, hashlib.sha256(request.encode()).hexdigest()]
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), "\n".join(text)):
        key = hmac.digest(key, part.encode(), "sha256")
    assert key.hex() == signature and "host" in names.split(";")
    return id, *scope.split("/")[1:3]
