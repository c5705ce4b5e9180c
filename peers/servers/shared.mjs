// Code shared by the servers on the two TypeScript SDKs.
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

export const NOTES = { n1: "Buy milk", n2: "Call the bank" };
export const RESOURCES = ["n1", "n2", "icon.png"].map((name) => ({ name, uri: `notes://${name}` }));
export const SHARE_REQUEST = { message: "Open this page to share the note.", url: "https://example.com/share" };
export const SAMPLING_REQUEST = {
  messages: [{ role: "user", content: { type: "text", text: "Summarize." } }],
  maxTokens: 50,
};
export const NOTE_FORM = createForm("Which note?", "note_id", { type: "string", enum: ["n1", "n2"], default: "n1" });
export const MINUTES_FORM = createForm("When?", "minutes", { type: "integer", minimum: 1, maximum: 1440, default: 10 });
export const FORMAT_FORM = createForm("Which format?", "format", {
  type: "string",
  enum: ["text", "json"],
  default: "text",
});

function createForm(message, name, field) {
  return { message, requestedSchema: { type: "object", properties: { [name]: field }, required: [name] } };
}

export const createTextResult = (value) => ({ content: [{ type: "text", text: String(value) }] });
export const createPrompt = (id) => ({
  messages: [{ role: "user", content: { type: "text", text: `Rewrite: ${NOTES[id]}` } }],
});
export const completeId = (prefix) => Object.keys(NOTES).filter((id) => id.startsWith(prefix));

export function getNote({ note_id }) {
  return Object.hasOwn(NOTES, note_id)
    ? createTextResult(NOTES[note_id])
    : { ...createTextResult("Known notes: n1, n2."), isError: true };
}

export function searchNotes({ query }) {
  const matches = Object.entries(NOTES).filter(([, note]) => note.includes(query));
  const structuredContent = { notes: matches.map(([id, note]) => ({ id, text: note })) };
  return { ...createTextResult(JSON.stringify(structuredContent)), structuredContent };
}

export function listResources({ params }) {
  return params?.cursor ? { resources: RESOURCES.slice(2) } : { resources: RESOURCES.slice(0, 2), nextCursor: "2" };
}

/** Returns undefined if there is no such resource. */
export function readResource(uri, id) {
  if (id === "icon.png") return { contents: [{ uri, mimeType: "image/png", blob: "iVBORw0KGgo=" }] };
  return Object.hasOwn(NOTES, id) ? { contents: [{ uri, mimeType: "text/plain", text: NOTES[id] }] } : undefined;
}

let cancellationCount = 0;
export const getCancellationCount = () => createTextResult(cancellationCount);

export async function countWithProgress(
  { to, delay_ms, hang_up },
  { signal, progressToken, notify, log, closeStream },
) {
  await log("info", `Counting to ${to}`);
  for (let step = 1; step <= to; step++) {
    await sleep(step === 1 ? 0 : delay_ms, undefined, { signal }).catch((error) => {
      cancellationCount++;
      throw error;
    });
    await log("debug", `Reached ${step}`);
    if (progressToken !== undefined) {
      await notify({ method: "notifications/progress", params: { progressToken, progress: step, total: to } });
    }
    if (hang_up && step === 1) closeStream?.();
  }
  return createTextResult(`Counted to ${to}.`);
}

/** An event store for one session, which replays events in insertion order. */
export function createEventStore() {
  const events = [];
  return {
    storeEvent: async (streamId, message) => String(events.push({ streamId, message })),
    async replayEventsAfter(lastEventId, { send }) {
      const { streamId } = events[Number(lastEventId) - 1];
      for (let index = Number(lastEventId); index < events.length; index++) {
        if (events[index].streamId === streamId) await send(String(index + 1), events[index].message);
      }
      return streamId;
    },
  };
}

/** A handler for legacy Streamable HTTP that keeps one transport for each session. */
export function createSessionHandler(Transport, createMcpServer) {
  const transports = new Map();
  return async (request, response, body) => {
    const id = request.headers["mcp-session-id"];
    if (transports.has(id)) return transports.get(id).handleRequest(request, response, body);
    if (id !== undefined) return response.writeHead(404).end();
    const transport = new Transport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (sessionId) => void transports.set(sessionId, transport),
      onsessionclosed: (sessionId) => void transports.delete(sessionId),
      eventStore: createEventStore(),
      retryInterval: 20,
    });
    await createMcpServer().connect(transport);
    return transport.handleRequest(request, response, body);
  };
}

export function listenOnLoopback(path, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1", () => {
    console.log(`http://127.0.0.1:${server.address().port}${path}`);
  });
}
