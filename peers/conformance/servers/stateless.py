"""A server on the Python SDK's FastMCP. Over HTTP it keeps no session and answers in plain JSON."""

import socket
import sys

import uvicorn
from mcp.server.fastmcp import FastMCP

server = FastMCP("echo", "Echoes text.", stateless_http=True, json_response=True, log_level="ERROR")


@server.tool()
def echo(text: str) -> str:
    return text


if sys.argv[1] == "http":
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
