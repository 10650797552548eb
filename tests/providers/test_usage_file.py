import json

import pytest

from tests.providers.fake import WIRES, says


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("wire", WIRES)
def test_the_usage_file_counts_cached_tokens_as_hermes_agent_does(home, server, wire):
    home.configure(model=server.config(wire))
    server.answers.append(says(wire))
    assert home.run("-z", "hi", "--usage-file", "usage.json").stdout == "ok\n"
    expected = {"input_tokens": 40, "cache_read_tokens": 60, "total_tokens": 120, "cost_source": "none"}
    assert json.loads((home.workspace / "usage.json").read_text()).items() >= expected.items()
