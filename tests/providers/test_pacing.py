"""A burst of replies is spread over several passes of the event loop."""

import asyncio
from collections import Counter

from hermes_providers.wires.pacing import READS_IN_A_PASS, PacedBackend


async def test_only_a_few_reads_return_in_one_pass_and_none_is_lost():
    count = 5 * READS_IN_A_PASS
    writers = asyncio.Queue()
    passes = 0
    returned = Counter()

    async def count_passes():
        nonlocal passes
        while True:
            passes += 1
            await asyncio.sleep(0)

    async def read(stream):
        data = await stream.read(100)
        returned[passes] += 1
        await stream.aclose()
        return data

    async with await asyncio.start_server(lambda _, writer: writers.put_nowait(writer), "127.0.0.1", 0) as server:
        backend = PacedBackend()
        streams = [await backend.connect_tcp(*server.sockets[0].getsockname()) for _ in range(count)]
        for writer in [await writers.get() for _ in streams]:
            writer.write(b"hi")
            writer.close()
        counting = asyncio.create_task(count_passes())
        assert await asyncio.gather(*map(read, streams)) == [b"hi"] * count
        counting.cancel()
    assert max(returned.values()) == READS_IN_A_PASS
