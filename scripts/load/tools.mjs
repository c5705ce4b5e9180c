// The load server's tools. Each returns a result or a serialized message, or writes its own response.
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const usage = { pid: process.pid, calls: 0, peakSockets: 0 };

const createTextResult = (value) => ({ content: [{ type: "text", text: value }] });
const createArray = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));

/** Blocks the event loop until `file` exists, for at most 60 s. */
function blockUntilFileExists(file) {
  const deadline = Date.now() + 60_000;
  while (!existsSync(file) && Date.now() < deadline) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
}

/** Calls `applySideEffect` and responds, unless `fault` is set. A marker file ensures that a fault occurs once. */
async function runWithFault({ tag, delayMs, fault, directory }, exchange, applySideEffect) {
  usage.calls++;
  const isFaultDue = fault && !existsSync(join(directory, tag));
  if (isFaultDue) writeFileSync(join(directory, tag), "");
  if (isFaultDue && fault.phase === "unprocessed") return void exchange.faults[fault.kind]();
  if (delayMs) await sleep(delayMs);
  if (isFaultDue && fault.kind === "goaway_graceful") {
    exchange.faults.goaway_graceful();
    applySideEffect();
    return createTextResult(tag);
  }
  if (!isFaultDue || fault.phase !== "before") applySideEffect();
  if (!isFaultDue) return createTextResult(tag);

  const reply = exchange.frameMessage(exchange.encodeResult(createTextResult(tag)));
  if (fault.phase === "replying") {
    if (fault.isResumable) await exchange.enableResumption?.(reply);
    await exchange.write(reply.slice(0, Math.floor(fault.fraction * reply.trimEnd().length)));
  }
  if (fault.kind === "kill") process.kill(process.pid, "SIGKILL");
  exchange.faults[fault.kind]();
}

async function sendMessages(count, { frameMessage, write }, createItem) {
  for (let sentCount = 0; sentCount < count; sentCount += 500) {
    await write(
      createArray(500, (index) =>
        frameMessage(JSON.stringify({ jsonrpc: "2.0", ...createItem(sentCount + index) })),
      ).join(""),
    );
  }
}

const nestValue = (depth, wrap, innermost) => createArray(depth, () => {}).reduce(wrap, innermost);
const createOutputSchema = (value, rest) => ({ type: "object", properties: { value }, ...rest });

/** Output schemas, each with a value that is expensive to validate. */
const EXPENSIVE_SCHEMAS = {
  backtracking: () => [createOutputSchema({ type: "string", pattern: "^(a+)+$" }), `${"a".repeat(64)}!`],
  deep: () => [createOutputSchema(nestValue(400, (items) => ({ type: "array", items }), {})), []],
  wide: () => [createOutputSchema({ anyOf: createArray(20_000, (index) => ({ const: index })) }), 0],
  doubling() {
    const createRef = (index) => ({ $ref: `#/$defs/${index}` });
    const $defs = {
      ...createArray(50, (index) => ({ allOf: [createRef(index + 1), createRef(index + 1)] })),
      50: { minimum: 0 },
    };
    return [createOutputSchema(createRef(0), { $defs }), 1];
  },
  quadratic: () => [
    createOutputSchema({ type: "array", uniqueItems: true }),
    createArray(100_000, (index) => ({ index })),
  ],
};

export const TOOLS = {
  echo: (args, exchange) => runWithFault(args, exchange, () => {}),

  charge: (args, exchange) =>
    runWithFault(args, exchange, () => appendFileSync(join(args.directory, "executions"), `${args.tag}\n`)),

  usage: () => createTextResult(JSON.stringify(usage)),

  freeze({ resumeFile }, { encodeResult, frameMessage, finish }) {
    finish(frameMessage(encodeResult(createTextResult("frozen"))));
    // HTTP/2 writes the response in later iterations of the event loop.
    setImmediate(() => setTimeout(blockUntilFileExists, 10, resumeFile));
  },

  async notify({ count }, exchange) {
    const { progressToken } = exchange.params._meta;
    await sendMessages(count, exchange, (index) =>
      index % 2 === 0
        ? { method: "notifications/progress", params: { progressToken, progress: index } }
        : { method: "notifications/message", params: { level: "error", data: index } },
    );
    return createTextResult("done");
  },

  /** Legacy era: sends `count` ping requests and reads none of the responses. */
  async send_pings({ count }, exchange) {
    process.stdin.pause();
    await sendMessages(count, exchange, (index) => ({ id: `${index}`.padStart(200, "0"), method: "ping" }));
    return createTextResult("done");
  },

  /** Modern era: sends one elicitation in each round, and keeps all of its state in `requestState`. */
  ask_questions({ tag, rounds }, { params }) {
    const { answers, pids } = JSON.parse(params.requestState ?? '{"answers":[],"pids":[]}');
    if (params.requestState) answers.push(params.inputResponses.question.content.answer);
    pids.push(process.pid);
    if (answers.length === rounds) return createTextResult(JSON.stringify({ answers, pids }));
    const requestedSchema = { type: "object", properties: { answer: { type: "string" } }, required: ["answer"] };
    const question = { mode: "form", message: `${tag}/${answers.length}`, requestedSchema };
    return {
      resultType: "input_required",
      inputRequests: { question: { method: "elicitation/create", params: question } },
      requestState: JSON.stringify({ answers, pids }),
    };
  },

  /** Starts a response and repeats `filler` until the client disconnects or 2 GiB have been written. */
  async endless({ filler, includesId }, { id, frameMessage, write }) {
    const prefix = `{"jsonrpc":"2.0",${includesId ? `"id":${id},` : ""}"result":{"content":[{"type":"text","text":"`;
    await write(frameMessage(prefix).trimEnd());
    const chunk = Buffer.alloc(filler.length * Math.floor(2 ** 20 / filler.length), filler);
    for (let sentCount = 0; sentCount < 2048; sentCount++) await write(chunk);
  },

  async bomb({ encoding }, { id, frameMessage, setHeader, finish }) {
    const { BOMB_FACTORIES } = await import("./bombs.mjs");
    const prefix = frameMessage(`{"jsonrpc":"2.0","id":${id},"result":{"content":[{"type":"text","text":"`).trimEnd();
    setHeader("content-encoding", encoding);
    finish(await BOMB_FACTORIES[encoding](prefix));
  },

  nested: ({ depth }, { encodeResult }) =>
    encodeResult({ content: [], structuredContent: { value: "@" } }).replace(
      '"@"',
      "[".repeat(depth) + "]".repeat(depth),
    ),

  expensive: () => ({ content: [], structuredContent: { value: expensiveValue } }),
};

const [outputSchema, expensiveValue] = EXPENSIVE_SCHEMAS[process.argv[4]]?.() ?? [];

export const TOOL_LIST = Object.keys(TOOLS).map((name) => ({
  name,
  inputSchema: { type: "object" },
  outputSchema: name === "expensive" ? outputSchema : undefined,
  annotations: { readOnlyHint: name === "echo" || name === "usage" },
}));
