// The simulated server of one case. http-server.ts and stdio-server.ts connect it to a real transport.
import type { JsonObject } from "../jsonrpc/json.ts";
import { Replay } from "../wire/replay/replay.ts";
import { type Case, loadCaseTrace, type ServerBehavior } from "./cases.ts";
import { ReplayMatcher } from "./replay-matcher.ts";
import { getRequestTarget, Traffic } from "./traffic.ts";

/** Long enough for a client to read one chunk before the next is written. */
export const CHUNK_DELAY_MS = 25;

/** `getReplay` is a function because a trace may contain `{{port}}`, so it is loaded after the listener has started. */
export type MockContext = { traffic: Traffic; behavior: ServerBehavior; getReplay(): Replay };

/** `server` is the parameter of the same name in the adapter's `connect` command. */
export type MockListener = {
  server: JsonObject;
  port: number;
  secondPort?: number;
  close(): Promise<void>;
  resumeReads?(): void;
};

type StartListener = (context: MockContext) => Promise<MockListener>;

export interface MockServer extends Omit<MockListener, "port" | "secondPort"> {
  traffic: Traffic;
  /** Sends the frames that are blocked until the `release` step with this `pattern`. */
  release(pattern: JsonObject): void;
}

export async function startMockServer(testCase: Case, listen: StartListener): Promise<MockServer> {
  const traffic = new Traffic();
  const matcher = new ReplayMatcher(testCase, traffic);
  let replay: Replay;
  const { port, secondPort, ...listener } = await listen({
    traffic,
    behavior: testCase.server ?? {},
    getReplay: () => replay,
  });
  try {
    const frames = loadCaseTrace(testCase, port, secondPort);
    replay = new Replay(frames, matcher);
    const firstRequest = frames.find((frame) => frame.type === "request");
    if (firstRequest) listener.server.url += getRequestTarget(firstRequest.url);
  } catch (error) {
    await listener.close();
    throw error;
  }
  return { ...listener, traffic, release: (pattern) => matcher.release(pattern) };
}

/** Encodes `text` as UTF-8, and splits it after the first byte of each multibyte character. */
export function splitCharacters(text: string): Buffer[] {
  const bytes = Buffer.from(text).toString("latin1");
  return bytes.split(/(?<=[\xc0-\xff])/).map((chunk) => Buffer.from(chunk, "latin1"));
}
