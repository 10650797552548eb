"""The benchmark's load, small."""

import sys

import pytest

from tests.benchmarks.measures.server import hold_open, load


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_conversations_that_are_held_at_once_each_get_their_own_answer(tmp_path):
    result = await load([sys.executable, "-m", "hermes"], tmp_path, 30, gate=True)
    assert (result.held, result.wrong) == (30, 0)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_runs_that_are_held_at_once_each_get_their_own_answer(tmp_path):
    result = await hold_open([sys.executable, "-m", "hermes"], tmp_path, 30)
    assert (result.held, result.wrong) == (30, 0)
