// JSON-RPC messages, one per line or indented, with no time and no direction. The direction follows from the method, or
// from the earlier message that this one refers to.
import { isObject, type JsonObject, parseJson } from "../../jsonrpc/json.ts";
import { META_PROTOCOL_VERSION } from "../../protocol/constants.ts";
import { METHODS } from "../../protocol/methods.ts";
import type { Party } from "../../protocol/wire-event.ts";
import { BoundedMap } from "../../util/bounded-map.ts";
import { getMeta, getOtherParty } from "../request-index.ts";
import type { CaptureSink, LineFormat, LineParser } from "./capture.ts";
import { IndentedJsonParser } from "./indented-json.ts";
import { LoggedConnection } from "./logged-connection.ts";

const CLIENT_METHOD = /^notifications\/(?:initialized$|roots\/)/;
const SERVER_METHOD =
  /^(?:(?:roots|sampling|elicitation)\/|notifications\/(?:message$|tasks$|(?:tools|prompts|resources|elicitation|subscriptions)\/))/;
/** In the legacy era, either party may send these. */
const SYMMETRIC_METHOD = /^(?:ping$|tasks\/)/;
/** Members that occur only in a client's result: for roots, sampling and elicitation. */
const CLIENT_RESULT_MEMBERS = ["roots", "model", "action"];

export const JSON_RPC: LineFormat = {
  name: "jsonrpc",
  description: "JSON-RPC lines",
  omits: ["time"],
  advice: "Each message must be on its own line, or indented from a line that has only '{'.",
  isMatch: (head) => /^[ \t]*(?:\[? ?\{.*)?"jsonrpc" ?: ?"2\.0"/m.test(head),
  createParser: (sink) => new IndentedJsonParser(new JsonRpcParser(sink), sink),
};

interface Direction {
  from: Party;
  isGuess?: boolean;
}

class JsonRpcParser implements LineParser {
  readonly #sink: CaptureSink;
  #connection: LoggedConnection;
  /** The senders of the pending requests with each id, oldest first. Both parties may use the same id. */
  #senders = new BoundedMap<string, Direction[]>();
  /** The party that reports on each progress token and each task. */
  #reporters = new BoundedMap<string, Direction>();
  #hasHandshake = false;
  #hasLoss = false;

  constructor(sink: CaptureSink) {
    this.#sink = sink;
    this.#connection = new LoggedConnection(sink);
  }

  parseLine(line: string): string | undefined {
    const text = line.trim();
    if (text === "") return;
    const json = parseJson(text);
    if (json === undefined) return "it is not JSON";
    const messages = Array.isArray(json) ? json : [json];
    if (messages.length === 0 || !messages.every(isMessage)) return "it is not a JSON-RPC message";

    // A batch does not mix requests and responses, so such an array is a list of separate messages.
    const isList = new Set(messages.map(({ method }) => method === undefined)).size > 1;
    if (isList) for (const message of messages) this.#recordMessages([message], JSON.stringify(message));
    else this.#recordMessages(messages, text);
  }

  #recordMessages(messages: JsonObject[], text: string): void {
    if (messages[0]?.method === "initialize") this.#startSession();
    const directions = messages.map((message) => this.#inferDirection(message));
    const direction = directions.find(({ isGuess }) => !isGuess) ?? (directions[0] as Direction);
    for (const message of messages) this.#trackMessage(message, direction);
    this.#connection.recordLine(direction.from, text, direction.isGuess ? { omitted: "direction" } : undefined);
  }

  recordLoss(description: string): void {
    this.#hasLoss = true;
    this.#connection.recordGap("messages", description);
  }

  /** A second `initialize` belongs to a new connection. */
  #startSession(): void {
    if (this.#hasHandshake) {
      this.#connection = new LoggedConnection(this.#sink);
      this.#senders = new BoundedMap();
      this.#reporters = new BoundedMap();
    }
    this.#hasHandshake = true;
  }

  #inferDirection({ method, id, params, result }: JsonObject): Direction {
    if (typeof method !== "string") {
      const senders = this.#senders.get(JSON.stringify(id)) ?? [];
      const isClientResult = isObject(result) && CLIENT_RESULT_MEMBERS.some((name) => name in result);
      const sender = senders.at(-1);
      if (!sender) return { from: isClientResult ? "client" : "server", isGuess: true };
      // If both parties await this id, the later request is usually nested in the earlier one.
      const isAmbiguous = senders.some(({ from }) => from !== sender.from);
      // A damaged line may have been the other party's request with this id.
      const isUnexpected = this.#hasLoss && isClientResult !== (sender.from === "server");
      return { from: getOtherParty(sender.from), isGuess: sender.isGuess || isAmbiguous || isUnexpected };
    }
    if (SERVER_METHOD.test(method)) return { from: "server" };
    if (CLIENT_METHOD.test(method) || (METHODS.has(method) && !SYMMETRIC_METHOD.test(method)))
      return { from: "client" };
    // A modern server sends no requests.
    if (id !== undefined && META_PROTOCOL_VERSION in getMeta(params)) return { from: "client" };

    const { requestId, progressToken, taskId } = isObject(params) ? params : {};
    if (method === "notifications/cancelled") {
      const [sender, otherSender] = this.#senders.get(JSON.stringify(requestId)) ?? [];
      return sender && !otherSender ? sender : { from: "client", isGuess: true };
    }
    const reporter = this.#reporters.get(
      taskId === undefined ? `progress ${JSON.stringify(progressToken)}` : `task ${JSON.stringify(taskId)}`,
    );
    const { from, isGuess } = reporter ?? { from: "server", isGuess: true };
    return { from: id === undefined ? from : getOtherParty(from), isGuess };
  }

  #trackMessage({ method, id, params, result }: JsonObject, direction: Direction): void {
    if (id === undefined) return;
    const key = JSON.stringify(id);
    const senders = this.#senders.get(key) ?? [];
    const receiver = getOtherParty(direction.from);
    if (method === undefined) {
      const remaining = senders.filter(({ from }) => from !== receiver);
      // After a guess, the remaining request may be either one.
      if (remaining.length > 0)
        this.#senders.set(
          key,
          remaining.map(({ from }) => ({ from, isGuess: true })),
        );
      else this.#senders.delete(key);
      const task = isObject(result) && isObject(result.task) ? result.task : result;
      if (isObject(task) && task.taskId !== undefined)
        this.#reporters.set(`task ${JSON.stringify(task.taskId)}`, direction);
      return;
    }
    // Pending requests of one party that have the same id share one entry.
    this.#senders.set(key, [...senders.filter(({ from }) => from === receiver), direction]);
    const { progressToken } = getMeta(params);
    if (progressToken === undefined) return;
    const previous = this.#reporters.get(`progress ${JSON.stringify(progressToken)}`);
    const isGuess = direction.isGuess || previous?.isGuess || previous?.from === direction.from;
    this.#reporters.set(`progress ${JSON.stringify(progressToken)}`, { from: receiver, isGuess });
  }
}

/** A message may be malformed, which is for the auditor to report. */
function isMessage(value: unknown): value is JsonObject {
  return isObject(value) && (value.jsonrpc !== undefined || (value.id !== undefined && "result" in value));
}
