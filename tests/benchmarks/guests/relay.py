"""`relay.py gateway run`: a bare FastAPI relay to the home's model. It keeps nothing and knows no agent."""

import json
import os
from pathlib import Path

import httpx2
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse

config = json.loads(Path(os.environ["HERMES_HOME"], "config.yaml").read_text())
url = f"{config['model']['base_url']}/chat/completions"
app = FastAPI()


async def relayed(body):
    # One shared pool would look at all its connections for each request, which would flatter the comparison.
    client = httpx2.AsyncClient(verify=tls, trust_env=False, timeout=None)
    async with client, client.stream("POST", url, json=body) as response:
        async for chunk in response.aiter_raw():
            yield chunk


@app.post("/v1/chat/completions")
async def chat_completions(request: Request):
    return StreamingResponse(relayed(await request.json()), media_type="text/event-stream")


tls = httpx2.create_ssl_context()
uvicorn.run(app, port=int(os.environ["API_SERVER_PORT"]), log_level="error", backlog=4096)
