import { type ErrorObject, INVALID_PARAMS, METHOD_NOT_FOUND, type Message } from "../../jsonrpc/messages.ts";
import { truncateText } from "../../util/text.ts";
import { computeMatchKey } from "./match-key.ts";
import { getMethod, type Interaction } from "./script.ts";

const MAX_KEY_LENGTH = 600;
const wordCache = new WeakMap<Message, Set<string>>();

/** Creates the error for a `message` that matches nothing. It quotes the most similar message in `candidates`. */
export function createMismatchError(message: Message, candidates: Interaction[]): ErrorObject {
  const words = getWords(message);
  const hasSameMethod = (other: Message) => getMethod({ messages: [other] }) === getMethod({ messages: [message] });
  let nearest: { message: Message; seq: number; score: number } | undefined;
  for (const { messages, frame } of candidates) {
    for (const other of messages) {
      if (other.kind === "notification" || (other.kind === "request") !== (message.kind === "request")) continue;
      const score = Number(hasSameMethod(other)) + computeJaccardIndex(words, getWords(other));
      if (!nearest || score > nearest.score) nearest = { message: other, seq: frame.seq, score };
    }
  }

  const formatKey = (subject: Message) => truncateText(computeMatchKey(subject), MAX_KEY_LENGTH);
  const hint = nearest ? ` The nearest is frame ${nearest.seq}: ${formatKey(nearest.message)}.` : "";
  const code = nearest && hasSameMethod(nearest.message) ? INVALID_PARAMS : METHOD_NOT_FOUND;
  return { code, message: `The trace has no ${formatKey(message)}.${hint}` };
}

function getWords(message: Message): Set<string> {
  return wordCache.getOrInsertComputed(message, () => new Set(computeMatchKey(message).slice(0, 10_000).split(/\W+/)));
}

function computeJaccardIndex(a: Set<string>, b: Set<string>): number {
  const sharedCount = a.intersection(b).size;
  return sharedCount / (a.size + b.size - sharedCount);
}
