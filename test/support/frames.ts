// Builders for the messages, frames and traces of tests.
import { formatTrace, toFrames } from "../../src/wire/format.ts";

export const createRequest = (id, method, params?) => ({ jsonrpc: "2.0", id, method, params });
export const createNotification = (method, params?) => ({ jsonrpc: "2.0", method, params });
export const createResult = (id, value) => ({ jsonrpc: "2.0", id, result: value });
export const createTextContent = (text) => ({ content: [{ type: "text", text }] });

export const createClientLine = (text) => ({ type: "line", from: "client", text });
export const createServerLine = (text) => ({ type: "line", from: "server", text });

export const SSE = { "content-type": "text/event-stream" };
export const JSON_TYPE = { "content-type": "application/json" };
export const formatSseEvent = (message) => `data: ${JSON.stringify(message)}\n\n`;

export const buildTrace = (...frames) => formatTrace(toFrames(frames));
