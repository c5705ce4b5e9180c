"""Makes the calls that the exam's prompt requests, through the Python SDK: python host.py PLAN."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


async def on_elicit(_context, params):
    fields = params.requestedSchema["properties"]
    return types.ElicitResult(action="accept", content={name: field["default"] for name, field in fields.items()})


async def on_sample(_context, _params):
    return types.CreateMessageResult(role="assistant", model="none", content=types.TextContent(type="text", text="OK."))


async def on_list_roots(_context):
    return types.ListRootsResult(roots=[types.Root(uri="file:///project")])


async def on_progress(*_):
    pass


async def call_task(session, name):
    task_id = (await session.experimental.call_tool_as_task(name, {})).task.taskId
    async for task in session.experimental.poll_task(task_id):
        if task.status == "input_required":
            break
    await session.experimental.get_task_result(task_id, types.CallToolResult)


async def main(plan):
    server = plan["server"]
    if "url" in server:
        transport = streamable_http_client(server["url"])
    else:
        transport = stdio_client(StdioServerParameters(**server), errlog=open(os.devnull, "w"))
    handlers = {"elicitation_callback": on_elicit, "sampling_callback": on_sample, "list_roots_callback": on_list_roots}

    async with transport as (read, write, *_), ClientSession(read, write, **handlers) as session:
        await session.initialize()
        page = await session.list_tools()
        while page.nextCursor is not None:
            page = await session.list_tools(params=types.PaginatedRequestParams(cursor=page.nextCursor))

        for call in plan["calls"]:
            for attempt in (1, 2):
                try:
                    if call["name"] == "exam_task":
                        pending_call = call_task(session, call["name"])
                    else:
                        pending_call = session.call_tool(call["name"], call["arguments"], progress_callback=on_progress)
                    await asyncio.wait_for(pending_call, plan["timeoutMs"] / 1000)
                    break
                except Exception as error:
                    print(f"{call['arguments'].get('step', call['name'])} failed: {error!r}", file=sys.stderr)
                    if attempt == 1:
                        await asyncio.sleep(plan["retryDelayMs"] / 1000)


asyncio.run(main(json.loads(sys.argv[1])))
