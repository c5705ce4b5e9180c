import type { ServerResponse } from "node:http";
import { parseJson } from "../../jsonrpc/json.ts";
import { type HttpHandler, sendText } from "../../net/loopback-server.ts";
import {
  HEADER_MISMATCH,
  MISSING_REQUIRED_CLIENT_CAPABILITY,
  UNSUPPORTED_PROTOCOL_VERSION,
} from "../../protocol/constants.ts";
import { extractMessages } from "../decoder.ts";
import type { LiveClient } from "./playback.ts";
import { INVALID_BODY_MESSAGE, type Replay, readClientMessage } from "./replay.ts";
import { getMethod, getRequests } from "./script.ts";

const BAD_REQUEST_CODES = [HEADER_MISMATCH, MISSING_REQUIRED_CLIENT_CAPABILITY, UNSUPPORTED_PROTOCOL_VERSION];
const SSE_HEADERS = { "content-type": "text/event-stream", "cache-control": "no-cache" };

/** Serves a stdio trace over Streamable HTTP. A message whose POST has ended is sent on the GET stream. */
export function createLinesHandler(replayer: Replay): HttpHandler {
  const eventStreams = new WeakMap<LiveClient, { response?: ServerResponse; backlog: string[] }>();

  return async (request, response) => {
    const { method } = request;
    if (method !== "POST" && method !== "GET") return sendText(response, 405, "Only POST and GET are replayed.");
    const incoming = await readClientMessage(request, response);
    if (!incoming) return;
    const sender = replayer.findSender(incoming, request.socket);
    const eventStream = eventStreams.getOrInsert(sender.client, { backlog: [] });
    const { backlog } = eventStream;
    if (method === "GET") {
      eventStream.response = response.writeHead(200, SSE_HEADERS);
      return void response.write(backlog.splice(0).join(""));
    }
    if (incoming.messages.length === 0) return sendText(response, 400, INVALID_BODY_MESSAGE);
    const isInitialize = getMethod(incoming) === "initialize";
    if (isInitialize) response.setHeader("mcp-session-id", replayer.router.createSession(sender.client));
    const requests = getRequests(incoming);
    if (requests.length === 0) response.writeHead(202).end();

    const isDiscovery = requests[0]?.method === "server/discover";
    let pendingCount = requests.length;
    const writeLine = (line: string): void => {
      const messages = extractMessages(parseJson(line));
      const [first] = messages;
      if (!first) return;
      const event = `data: ${line.trim()}\n\n`;
      const stream = eventStream.response;
      if (response.writableEnded) return void (stream && !stream.destroyed ? stream.write(event) : backlog.push(event));

      if (!response.headersSent) {
        const isBadRequest = first.kind === "error" && (isDiscovery || BAD_REQUEST_CODES.includes(first.error.code));
        if (isBadRequest) return void response.writeHead(400, { "content-type": "application/json" }).end(line);
        response.writeHead(200, SSE_HEADERS);
      }
      response.write(event);
      pendingCount -= messages.filter((message) => !("method" in message)).length;
      if (pendingCount <= 0) response.end();
    };
    const exit = () => (response.headersSent ? response.end() : sendText(response, 502, "The recorded server exited."));
    replayer.openLines({ write: writeLine, exit }, sender).receive(incoming.text);
  };
}
