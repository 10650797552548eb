"""`fork_agent.py URL -z PROMPT`: one turn of async-hermes-agent, which has no command of its own."""

import asyncio
import sys

from run_agent import AIAgent


async def main(url, _, prompt):
    model = {"provider": "custom", "model": "scripted", "base_url": url, "api_key": "unused"}
    async with AIAgent(**model, max_iterations=1000, quiet_mode=True) as agent:
        print(await agent.chat(prompt))


asyncio.run(main(*sys.argv[1:]))
