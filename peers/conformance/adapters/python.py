"""The Python SDK (mcp 1.x). It leaves following cursors, choosing a transport and polling tasks to the application."""

import asyncio
import json
import sys
from datetime import timedelta
from importlib.metadata import version

from mcp import ClientSession, McpError, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client
from pydantic import AnyUrl, BaseModel

SUPPORTS = [
    *["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "stdio", "http", "sse", "legacy-only"],
    *["info", "tools/list", "tools/call", "resources/list", "resources/templates/list", "resources/read"],
    *["prompts/list", "prompts/get", "completion/complete", "ping", "set-roots", "watch", "cancel"],
    *["concurrency", "progress", "timeout", "logging", "elicitation", "elicitation-url"],
    *["sampling", "sampling-tools", "roots", "request-meta", "headers", "resume", "output-validation"],
]


def write_line(line):
    print(json.dumps(line), flush=True)


def to_json(value):
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return value or {}


def to_error_json(error):
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return to_json(error.error) if isinstance(error, McpError) else {"message": repr(error)}


def create_transport(server):
    if "command" in server:
        return stdio_client(StdioServerParameters(**server))
    if server.get("type") == "sse":
        return sse_client(server["url"], server.get("headers"))
    return streamable_http_client(server["url"], http_client=create_mcp_http_client(server.get("headers")))


class Connection:
    """One task must both enter and exit the SDK's context managers, so `session_task` holds them until `close`."""

    def __init__(self, settings):
        self.settings = settings
        self.answers = settings.get("answers", {})
        self.opened = asyncio.get_running_loop().create_future()
        self.closing = asyncio.Event()
        self.watched_uris = {}
        self.session_task = asyncio.create_task(self.run_session())

    def create_callback(self, method, result_type):
        async def handle_request(_context, params=None):
            write_line({"event": method, "params": to_json(params)})
            return result_type.model_validate(self.answers[method])

        return handle_request if method in self.answers else None

    async def on_message(self, message):
        if isinstance(message, types.ServerNotification) and message.root.method != "notifications/progress":
            write_line({"event": message.root.method, "params": to_json(message.root.params)})

    async def run_session(self):
        has_tools = "tools" in self.settings.get("capabilities", {}).get("sampling", {})
        sampling_result_type = types.CreateMessageResultWithTools if has_tools else types.CreateMessageResult
        async with create_transport(self.settings["server"]) as streams, ClientSession(
            streams[0],
            streams[1],
            elicitation_callback=self.create_callback("elicitation/create", types.ElicitResult),
            sampling_callback=self.create_callback("sampling/createMessage", sampling_result_type),
            sampling_capabilities=types.SamplingCapability(tools=types.SamplingToolsCapability()) if has_tools else None,
            list_roots_callback=self.create_callback("roots/list", types.ListRootsResult),
            message_handler=self.on_message,
        ) as self.session:
            self.info = await self.session.initialize()
            if "logLevel" in self.settings and self.info.capabilities.logging:
                await self.session.set_logging_level(self.settings["logLevel"])
            self.opened.set_result(None)
            await self.closing.wait()

    async def await_while_open(self, task):
        """Awaits `task`, or raises the error of an SDK background task that ended the session's `async with`."""
        task = asyncio.ensure_future(task)
        try:
            await asyncio.wait([task, self.session_task], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            raise self.session_task.exception() or ConnectionError("closed")
        finally:
            task.cancel()

    async def run_command(self, command):
        session, params = self.session, command.get("params", {})

        async def on_progress(progress, total, message):
            write_line({"event": "notifications/progress", "params": dict(progress=progress, total=total, message=message)})

        match command["do"]:
            case "info":
                return self.info
            case "tools/list":
                return await session.list_tools()
            case "tools/call":
                return await session.call_tool(
                    params["name"],
                    params.get("arguments"),
                    timedelta(milliseconds=command["timeoutMs"]) if "timeoutMs" in command else None,
                    on_progress if command.get("progress") else None,
                    meta=params.get("_meta"),
                )
            case "resources/list":
                return await session.list_resources()
            case "resources/templates/list":
                return await session.list_resource_templates()
            case "resources/read":
                return await session.read_resource(AnyUrl(params["uri"]))
            case "prompts/list":
                return await session.list_prompts()
            case "prompts/get":
                return await session.get_prompt(params["name"], params.get("arguments"))
            case "completion/complete":
                is_prompt = params["ref"]["type"] == "ref/prompt"
                ref = (types.PromptReference if is_prompt else types.ResourceTemplateReference)(**params["ref"])
                return await session.complete(ref, params["argument"], params.get("context", {}).get("arguments"))
            case "ping":
                return await session.send_ping()
            case "set-roots":
                self.answers["roots/list"] = params
                return await session.send_roots_list_changed()
            case "watch":
                self.watched_uris[command["id"]] = params.get("resourceSubscriptions", [])
                for uri in self.watched_uris[command["id"]]:
                    await session.subscribe_resource(AnyUrl(uri))
            case "cancel":
                command_tasks[params["id"]].cancel()
                for uri in self.watched_uris.pop(params["id"], []):
                    await session.unsubscribe_resource(AnyUrl(uri))


command_tasks = {}
connection = None


async def handle_command(command):
    global connection
    try:
        if command["do"] == "connect":
            connection = Connection(command["params"])
            result = await connection.await_while_open(connection.opened)
        elif command["do"] == "close":
            connection.closing.set()
            result = await connection.session_task
        else:
            result = await connection.await_while_open(connection.run_command(command))
        write_line({"id": command["id"], "result": to_json(result)})
    except (Exception, asyncio.CancelledError) as error:
        write_line({"id": command["id"], "error": to_error_json(error)})


async def main():
    write_line({"contract": 1, "name": "Python", "version": version("mcp"), "supports": SUPPORTS})
    while line := await asyncio.to_thread(sys.stdin.readline):
        command = json.loads(line)
        command_tasks[command["id"]] = asyncio.create_task(handle_command(command))


asyncio.run(main())
