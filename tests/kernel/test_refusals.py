import json

import pytest

from hermes import CallFinished

STORED = "Not run: A rule forbids {it}.\nAsk first. Do not try to reach the same end another way."
BY_THE_USER = "Not run. I need it. Do not try to reach the same end another way, unless told to."


@pytest.mark.parametrize(
    ("content", "status", "reason"),
    [
        (json.dumps({"error": STORED}), "denied", "A rule forbids {it}.\nAsk first."),
        (json.dumps({"error": STORED}), "ok", ""),
        (json.dumps({"error": BY_THE_USER}), "denied", ""),
        ("No.", "denied", ""),
        ("[]", "denied", ""),
    ],
)
def test_a_guards_reason_is_read_from_a_stored_result(content, status, reason):
    assert CallFinished("1", "terminal", content, status).refusal == reason
