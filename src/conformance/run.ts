// Runs cases against concurrent adapter processes, and produces a verdict for each.
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { parseJson } from "../jsonrpc/json.ts";
import { UsageError } from "../util/errors.ts";
import { formatUnknownName } from "../util/suggestions.ts";
import type { Frame } from "../wire/format.ts";
import { Adapter, type AdapterInfo } from "./adapter.ts";
import { auditClient } from "./audit-client.ts";
import { CaseRunner } from "./case-runner.ts";
import { type Case, expandRepeats, getRequiredFeatures, type Level, loadCases, SUITE_DIRECTORY } from "./cases.ts";
import { getMustBasis } from "./citations.ts";
import type { Failure } from "./failures.ts";
import { serveCaseOverHttp } from "./http-server.ts";
import { startMockServer } from "./mock-server.ts";
import { serveCaseOverStdio } from "./stdio-server.ts";

export const ERAWIRE_ADAPTER_COMMAND = [process.execPath, join(SUITE_DIRECTORY, "adapters", "erawire.mjs")];
export const DEFAULT_TIMEOUT_MS = 10_000;
/** A case spends much of its time waiting for a process to start or a timer to fire. */
export const DEFAULT_JOB_COUNT = Math.min(availableParallelism() * 5, 16);
/** The run stops if the adapter faults this many times before any case has passed. */
const MAX_EARLY_FAULTS = 6;

export interface Verdict extends Pick<Case, "name" | "purpose" | "rules" | "revision" | "transport"> {
  /** The case's level, or "must" if its traffic violated a MUST rule. */
  level: Level;
  /** For a must case, the changelog or the other standard that it rests on. */
  basis?: string;
  status: "passed" | "failed" | "skipped";
  ms: number;
  /** The most likely cause is first. */
  failures: Failure[];
  /** The ids of violated SHOULD rules that this case does not test. */
  remarks: string[];
  /** For a skipped case, the features that the adapter does not support. */
  lacks?: string[];
  /** For a failed case, the end of the adapter's stderr. */
  stderr?: string;
}

export interface RunResult {
  client: AdapterInfo;
  /** The reason that the run stopped early. The remaining cases have status "failed" and empty `failures`. */
  abandoned?: string;
  cases: Verdict[];
}

interface RunOptions {
  jobs?: number;
  /** For the hello line, and for each step. */
  timeoutMs?: number;
  onVerdict?(verdict: Verdict, frames: Frame[], client: AdapterInfo): void;
}

export async function runCases(command: string[], cases: Case[], options: RunOptions = {}): Promise<RunResult> {
  const { jobs = DEFAULT_JOB_COUNT, timeoutMs = DEFAULT_TIMEOUT_MS, onVerdict } = options;
  const firstAdapter = await Adapter.start(command, timeoutMs, true);
  const client = firstAdapter.info ?? { name: command.join(" "), version: "", supports: [] };
  const featureError = findFeatureError(client.supports, cases);
  if (featureError) {
    await firstAdapter.stop();
    throw featureError;
  }
  const verdicts = new Map(cases.map((testCase) => [testCase, createVerdict(testCase, "failed")]));
  let abandoned = firstAdapter.info ? undefined : formatFault(firstAdapter);
  let faultCount = 0;
  let hasAnyPassed = false;

  const queue: Case[] = [];
  for (const testCase of cases) {
    const lacks = getRequiredFeatures(testCase).filter((feature) => !client.supports.includes(feature));
    if (lacks.length === 0 || abandoned) queue.push(testCase);
    else recordVerdict(testCase, { ...createVerdict(testCase, "skipped"), lacks }, []);
  }

  function recordVerdict(testCase: Case, verdict: Verdict, frames: Frame[]): void {
    verdicts.set(testCase, verdict);
    onVerdict?.(verdict, frames, client);
  }

  async function runWorker(adapter: Adapter | undefined): Promise<void> {
    try {
      for (let testCase = queue.shift(); testCase && !abandoned; testCase = queue.shift()) {
        const isReused = adapter?.listener !== undefined;
        adapter ??= await Adapter.start(command, timeoutMs);
        const [verdict, frames] = await runCase(testCase, adapter, timeoutMs);
        // State from an earlier case may have caused the exit, so the case is retried with a new process.
        if (isReused && adapter.hasExited && verdict.status === "failed") queue.unshift(testCase);
        else recordVerdict(testCase, verdict, frames);

        if (verdict.status === "passed") hasAnyPassed = true;
        else if (adapter.fault && ++faultCount >= MAX_EARLY_FAULTS && !hasAnyPassed) abandoned ??= formatFault(adapter);
        if (verdict.status === "passed" && !adapter.fault) continue;
        // After a failure the client may be in any state.
        adapter.fail("failed a case");
        await adapter.stop();
        adapter = undefined;
      }
    } finally {
      await adapter?.stop();
    }
  }

  await Promise.all(Array.from({ length: jobs }, (_, index) => runWorker(index === 0 ? firstAdapter : undefined)));
  return { client, abandoned, cases: [...verdicts.values()] };
}

/** The features that the suite requires. Loading every case takes longer than running one, so it is done once. */
let suiteFeatures: string[] | undefined;

/** A misspelled word would skip cases, and the run would still pass. */
function findFeatureError(supports: string[], selectedCases: Case[]): UsageError | undefined {
  suiteFeatures ??= loadCases().flatMap(getRequiredFeatures);
  const features = new Set([...suiteFeatures, ...selectedCases.flatMap(getRequiredFeatures)]);
  const unknown = supports.find((word) => !features.has(word) && word !== "connect" && word !== "close");
  if (unknown === undefined) return undefined;
  return new UsageError(`In the adapter's "supports": ${formatUnknownName("feature", unknown, [...features])}`);
}

async function runCase(source: Case, adapter: Adapter, timeoutMs: number): Promise<[Verdict, Frame[]]> {
  const startedAt = performance.now();
  const testCase = parseJson(expandRepeats(JSON.stringify(source))) as Case;
  const listen = testCase.transport === "stdio" ? serveCaseOverStdio : serveCaseOverHttp;
  const mockServer = await startMockServer(testCase, listen);
  const failure = await new CaseRunner(adapter, mockServer, timeoutMs).run(testCase);
  const frames = [...mockServer.traffic.frames];
  await mockServer.close();

  const verdict = createVerdict(testCase, "passed");
  for (const { level, rule, expected, message, spec, seq } of auditClient(frames)?.findings ?? []) {
    if (level === "must") verdict.level = "must";
    const failsCase = level === "must" || (testCase.level === "should" && testCase.rules.includes(rule));
    if (failsCase) verdict.failures.push({ check: rule, cause: message, expected, seen: message, spec, seq });
    else verdict.remarks.push(rule);
  }
  // A violation usually causes the failed check, unless both are in one frame, where the check is more specific.
  if (failure && failure.seq === verdict.failures[0]?.seq) verdict.failures.unshift(failure);
  else if (failure) verdict.failures.push(failure);
  if (verdict.failures.length > 0) Object.assign(verdict, { status: "failed", stderr: adapter.stderr || undefined });
  verdict.ms = Math.round(performance.now() - startedAt);
  return [verdict, frames];
}

function createVerdict(testCase: Case, status: Verdict["status"]): Verdict {
  const { name, purpose, level, rules, revision, transport } = testCase;
  const basis = getMustBasis(testCase);
  return { name, purpose, level, basis, rules, revision, transport, status, ms: 0, failures: [], remarks: [] };
}

function formatFault({ fault, stderr }: Adapter): string {
  return stderr.trim() ? `${fault} The end of its stderr:\n${stderr.trimEnd()}` : String(fault);
}
