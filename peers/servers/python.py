"""A server on the official Python SDK. See README.md."""

import json
import socket
import sys
import warnings
from typing import get_args

import anyio
import uvicorn
from mcp import McpError, types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.lowlevel.helper_types import ReadResourceContents
from mcp.server.sse import SseServerTransport
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http import GET_STREAM_KEY, EventMessage, EventStore
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.message import ServerMessageMetadata
from starlette.responses import Response

warnings.simplefilter("ignore", DeprecationWarning)

NOTES = {"n1": "Buy milk", "n2": "Call the bank"}
LEVELS = get_args(types.LoggingLevel)
STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def create_schema(**properties):
    return {"type": "object", "properties": properties}


NOTE_FORM = ("Which note?", create_schema(note_id={**STRING, "enum": ["n1", "n2"], "default": "n1"}))
MINUTES_FORM = ("When?", create_schema(minutes={**INTEGER, "minimum": 1, "maximum": 1440, "default": 10}))
FORMAT_FORM = ("Which format?", create_schema(format={**STRING, "enum": ["text", "json"], "default": "text"}))


class PeerServer(Server):
    def get_capabilities(self, notification_options, experimental_capabilities):
        capabilities = super().get_capabilities(NotificationOptions(True, True, True), experimental_capabilities)
        capabilities.resources.subscribe = True
        return capabilities


server = PeerServer("peer-python", "1.0.0")
server.experimental.enable_tasks()
tools = {}
state = {"cancellation_count": 0, "level": "emergency"}


def register_tool(input_schema=None, **options):
    def decorate(handler):
        definition = types.Tool(name=handler.__name__, inputSchema=input_schema or create_schema(), **options)
        tools[definition.name] = (definition, handler)

    return decorate


def create_text(value):
    return types.TextContent(type="text", text=str(value))


def get_accepted_value(response):
    if response.action != "accept":
        raise ValueError("The user chose not to.")
    return next(iter(response.content.values()))


async def elicit_value(form):
    context = server.request_context
    return get_accepted_value(await context.session.elicit_form(*form, context.request_id))


@register_tool(create_schema(a=INTEGER, b=INTEGER))
async def add(_, a, b):
    return a + b


@register_tool(create_schema(note_id=STRING))
async def get_note(_, note_id):
    if note_id not in NOTES:
        raise ValueError("Known notes: n1, n2.")
    return NOTES[note_id]


@register_tool(create_schema(query=STRING), outputSchema=create_schema(notes={"type": "array", "items": create_schema(id=STRING, text=STRING)}))
async def search_notes(_, query):
    return {"notes": [{"id": key, "text": note} for key, note in NOTES.items() if query in note]}


@register_tool(create_schema(to=INTEGER, delay_ms=INTEGER, hang_up={"type": "boolean"}))
async def count(context, to, delay_ms=0, hang_up=False):
    async def send_log(level, data):
        if LEVELS.index(level) >= LEVELS.index(state["level"]):
            await context.session.send_log_message(level, data, related_request_id=context.request_id)

    token = context.meta and context.meta.progressToken
    try:
        await send_log("info", f"Counting to {to}")
        for step in range(1, to + 1):
            await anyio.sleep(0 if step == 1 else delay_ms / 1000)
            await send_log("debug", f"Reached {step}")
            if token is not None:
                await context.session.send_progress_notification(token, step, to, None, context.request_id)
            if hang_up and step == 1 and context.close_sse_stream:
                await context.close_sse_stream()
    except anyio.get_cancelled_exc_class():
        state["cancellation_count"] += 1
        raise
    return f"Counted to {to}."


@register_tool()
async def cancellations(_):
    return state["cancellation_count"]


@register_tool()
async def ping_client(context):
    return (await context.session.send_ping()).model_dump_json(exclude_none=True)


@register_tool()
async def echo_meta(context):
    return json.dumps(context.meta.model_dump() if context.meta else {})


@register_tool()
async def draft_reminder(_):
    note = NOTES[await elicit_value(NOTE_FORM)]
    return f"In {await elicit_value(MINUTES_FORM)} minutes: {note}"


@register_tool()
async def share_note(context):
    message, url = "Open this page to share the note.", "https://example.com/share"
    response = await context.session.elicit_url(message, url, "share-1", context.request_id)
    return f"The user chose to {response.action}."


@register_tool()
async def summarize_notes(context):
    messages = [types.SamplingMessage(role="user", content=create_text("Summarize."))]
    response = await context.session.create_message(messages, max_tokens=50, related_request_id=context.request_id)
    return response.content.text


@register_tool()
async def list_roots(context):
    # session.list_roots() would use the GET stream, which a client need not have opened.
    request = types.ServerRequest(types.ListRootsRequest())
    metadata = ServerMessageMetadata(related_request_id=context.request_id)
    response = await context.session.send_request(request, types.ListRootsResult, metadata=metadata)
    return "\n".join(str(root.uri) for root in response.roots)


@register_tool()
async def touch(context):
    await context.session.send_tool_list_changed()
    await context.session.send_prompt_list_changed()
    await context.session.send_resource_list_changed()
    await context.session.send_resource_updated("notes://n1")
    return "Touched."


@register_tool(execution=types.ToolExecution(taskSupport="required"))
async def export_notes(context):
    async def run_export(task):
        return types.CallToolResult(content=[create_text(f"Exported as {get_accepted_value(await task.elicit(*FORMAT_FORM))}.")])

    return await context.experimental.run_task(run_export)


@server.list_tools()
async def on_list_tools():
    return [definition for definition, _ in tools.values()]


@server.call_tool()
async def on_call_tool(name, arguments):
    result = await tools[name][1](server.request_context, **arguments)
    return [create_text(result)] if isinstance(result, (str, int)) else result


@server.list_resources()
async def on_list_resources(request: types.ListResourcesRequest):
    resources = [types.Resource(name=name, uri=f"notes://{name}") for name in (*NOTES, "icon.png")]
    if request.params and request.params.cursor:
        return types.ListResourcesResult(resources=resources[2:])
    return types.ListResourcesResult(resources=resources[:2], nextCursor="2")


@server.list_resource_templates()
async def on_list_templates():
    return [types.ResourceTemplate(name="note", uriTemplate="notes://{note_id}")]


@server.read_resource()
async def on_read(uri):
    name = await elicit_value(NOTE_FORM) if uri.host == "chosen" else uri.host
    if name == "icon.png":
        return [ReadResourceContents(b"\x89PNG\r\n\x1a\n", "image/png")]
    if name not in NOTES:
        raise McpError(types.ErrorData(code=-32002, message="Resource not found"))
    return [ReadResourceContents(NOTES[name], "text/plain")]


@server.subscribe_resource()
@server.unsubscribe_resource()
async def on_subscription(_):
    """`touch` sends an update for notes://n1 with or without a subscription."""


@server.list_prompts()
async def on_list_prompts():
    note_id = types.PromptArgument(name="note_id", required=True)
    return [types.Prompt(name="rewrite_note", arguments=[note_id]), types.Prompt(name="chosen_note")]


@server.get_prompt()
async def on_get_prompt(name, arguments):
    note = NOTES[await elicit_value(NOTE_FORM) if name == "chosen_note" else arguments["note_id"]]
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=create_text(f"Rewrite: {note}"))])


@server.completion()
async def on_complete(_ref, argument, _context):
    return types.Completion(values=[key for key in NOTES if key.startswith(argument.value)])


@server.set_logging_level()
async def on_set_level(level):
    state["level"] = level


class InMemoryEventStore(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    def is_answered(self, target_stream, start_index):
        messages = [message.root for stream_id, message in self.events[start_index:] if stream_id == target_stream and message]
        return any(not hasattr(message, "method") for message in messages)

    async def replay_events_after(self, last_event_id, send_callback):
        index = int(last_event_id)
        target_stream = self.events[index - 1][0]
        # The SDK drops an event that arrives as a replay ends, so the replay waits for the stream's response.
        while target_stream != GET_STREAM_KEY and not self.is_answered(target_stream, index):
            await anyio.sleep(0.01)
        while index < len(self.events):
            stream_id, message = self.events[index]
            index += 1
            if stream_id == target_stream and message:
                await send_callback(EventMessage(message, str(index)))
        return target_stream


async def run_server(streams):
    await server.run(*streams, server.create_initialization_options())


async def listen_on_loopback(path, app):
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}{path}", flush=True)
    config = uvicorn.Config(app, interface="asgi3", lifespan="off", log_level="error")
    await uvicorn.Server(config).serve([listener])


async def main(transport):
    if transport == "http":
        manager = StreamableHTTPSessionManager(server, InMemoryEventStore(), retry_interval=20)
        async with manager.run():
            await listen_on_loopback("/mcp", manager.handle_request)
    elif transport == "sse":
        sse = SseServerTransport("/messages")

        async def app(scope, receive, send):
            if scope["path"] == "/messages":
                await sse.handle_post_message(scope, receive, send)
            elif scope["method"] == "GET":
                async with sse.connect_sse(scope, receive, send) as streams:
                    await run_server(streams)
            else:
                await Response(status_code=405)(scope, receive, send)

        await listen_on_loopback("/sse", app)
    else:
        async with stdio_server() as streams:
            await run_server(streams)


anyio.run(main, sys.argv[1] if len(sys.argv) > 1 else "stdio")
