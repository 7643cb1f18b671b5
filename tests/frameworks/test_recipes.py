"""In each test a scripted model asks for the Python files, and the tool's answer has to reach it."""

import asyncio
import json
from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(not find_spec("pydantic_ai"), reason="`tox -e frameworks` installs what it needs")

QUESTION = "Which Python files are there?"
ARGUMENTS = {"pattern": "**/*.py"}


def assert_is_the_answer(text):
    assert "Found 1 file(s)" in text
    assert "\nsrc/app.py" in text


def test_pydantic_ai(recipe):
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def reply(messages, info):
        (offered,) = info.function_tools
        if len(messages) == 1:
            return ModelResponse([ToolCallPart(offered.name, ARGUMENTS)])
        return ModelResponse([TextPart(messages[-1].parts[0].content)])

    agent = recipe("pydantic-ai", model=FunctionModel(reply))["agent"]
    assert_is_the_answer(asyncio.run(agent.run(QUESTION)).output)


def langchain_model(name, arguments):
    from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage

    class Model(FakeMessagesListChatModel):
        def bind_tools(self, tools, **options):
            (offered,) = [tool for tool in tools if tool.name in ("find_files", "glob")]
            assert (offered.name, offered.description[:18]) == (name, "Find files by name")
            return self

    call = {"name": name, "args": arguments, "id": "1"}
    return Model(responses=[AIMessage("", tool_calls=[call]), AIMessage("Done.")])


@pytest.mark.parametrize("is_awaited", [False, True], ids=["invoke", "ainvoke"])
@pytest.mark.parametrize(
    ("heading", "name", "arguments"),
    [("LangChain", "find_files", ARGUMENTS), ("deepagents", "glob", {"pattern": "*.py", "path": "/src"})],
    ids=["langchain", "deepagents"],
)
def test_langchain_and_deepagents(recipe, heading, name, arguments, is_awaited):
    agent = recipe(heading, model=langchain_model(name, arguments))["agent"]
    question = {"messages": [{"role": "user", "content": QUESTION}]}
    *_, from_the_tool, last = (asyncio.run(agent.ainvoke(question)) if is_awaited else agent.invoke(question))[
        "messages"
    ]
    assert_is_the_answer(from_the_tool.content)
    assert last.content == "Done."


def test_openai_agents(recipe):
    from agents import Runner
    from agents.testing import ScriptedModel, assistant_message, function_call

    def turn_with(arguments):
        return ScriptedModel([[function_call("find_files", arguments, call_id="1")], [assistant_message("Done.")]])

    names = recipe("OpenAI Agents SDK", model=turn_with(ARGUMENTS))
    (offered,) = names["agent"].tools
    # The SDK rewrites a schema that is not strict already.
    assert offered.strict_json_schema
    assert offered.params_json_schema == names["tool"].definition("openai-responses", strict=True)["parameters"]

    model = turn_with(dict.fromkeys(offered.params_json_schema["required"]) | ARGUMENTS)
    result = asyncio.run(Runner.run(names["agent"].clone(model=model), QUESTION))
    assert_is_the_answer(model.calls[-1].input[-1]["output"])
    assert result.final_output == "Done."


def scripted_claude_code():
    """A transport that does what the Claude Code process would in one turn with a tool call."""
    from claude_agent_sdk import Transport

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "script", "version": "1"}}
    script = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "find_files", "arguments": ARGUMENTS}},
    ]

    class Script(Transport):
        def __init__(self):
            self.outgoing = asyncio.Queue()

        async def write(self, data):
            self.outgoing.put_nowait(self.reply_to(json.loads(data)))

        def reply_to(self, message):
            if message["type"] == "control_request":
                done = {"subtype": "success", "request_id": message["request_id"], "response": {}}
                return {"type": "control_response", "response": done}
            if script:
                request = {"subtype": "mcp_message", "server_name": "files", "message": {"jsonrpc": "2.0"} | script[0]}
                return {"type": "control_request", "request_id": script.pop(0)["method"], "request": request}
            (content,) = message["response"]["response"]["mcp_response"]["result"]["content"]
            counts = {"duration_ms": 0, "duration_api_ms": 0, "num_turns": 1, "session_id": "1"}
            return {"type": "result", "subtype": "success", "is_error": False, "result": content["text"], **counts}

        async def read_messages(self):
            while True:
                yield await self.outgoing.get()

        def is_ready(self):
            return True

        async def connect(self):
            """There is no process to start."""

        close = end_input = connect

    return Script()


def test_claude_agent_sdk(recipe):
    from claude_agent_sdk import ClaudeSDKClient

    options = recipe("Claude Agent SDK")["options"]

    async def turn():
        async with ClaudeSDKClient(options, transport=scripted_claude_code()) as client:
            await client.query(QUESTION)
            return [message async for message in client.receive_response()]

    assert_is_the_answer(asyncio.run(turn())[-1].result)


def test_smolagents(recipe):
    from smolagents.models import ChatMessage, ChatMessageToolCall, ChatMessageToolCallFunction, Model

    class Scripted(Model):
        def generate(self, messages, **options):
            last = messages[-1].content[0]["text"]
            name, arguments = ("final_answer", {"answer": last}) if "Found" in last else ("find_files", ARGUMENTS)
            call = ChatMessageToolCall(ChatMessageToolCallFunction(arguments, name), id="1", type="function")
            return ChatMessage("assistant", "", tool_calls=[call])

    assert_is_the_answer(recipe("smolagents", model=Scripted())["agent"].run(QUESTION))
