"""What a llama.cpp server is sent, on a loopback stand-in."""

import pytest
from aiohttp import web

from builders.models.gbnf import to_gbnf
from tests.helpers import ask_all, user
from tests.servers import Loopback, completion

TEMPLATE = "{{ messages[0].content }}<think>"


@pytest.mark.parametrize("shows_prompts", [True, False])
def test_the_grammar_follows_the_prompt_that_the_server_renders(shows_prompts):
    sent = []

    async def chat(request):
        sent.append(await request.json())
        return web.json_response(completion(sent[-1], "YES"))

    def fixed(body):
        async def answer(_):
            return web.json_response(body)

        return answer

    routes = [
        web.post("/v1/chat/completions", chat),
        web.get("/v1/models", fixed({"data": [{"id": "m", "owned_by": "llamacpp"}]})),
    ]
    if shows_prompts:
        routes.append(web.get("/props", fixed({"chat_template": TEMPLATE})))
        routes.append(web.post("/apply-template", fixed({"prompt": "Well?<think>"})))
    server = Loopback(routes)
    try:
        ask_all(f"openai:m@{server.address}/v1", [(user("Well?"), {"shape": "YES|NO"}), (user("Chat"), {})])
    finally:
        server.stop()
    grammars = {body["messages"][0]["content"]: body.get("grammar") for body in sent}
    assert grammars["Chat"] is None
    assert grammars["Well?"] == (to_gbnf("YES|NO", TEMPLATE, "<think>") if shows_prompts else None)
