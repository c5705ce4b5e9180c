// Reads a trace file, and explains, audits and filters each frame.
import { Auditor } from "../audit/index.ts";
import { BoundedMap } from "../util/bounded-map.ts";
import { type DecodedFrame, Decoder } from "../wire/decoder.ts";
import { EmptyTraceError, type Frame } from "../wire/format.ts";
import { type ReadTraceOptions, readBatches } from "../wire/reader.ts";
import type { CallListener } from "./calls.ts";
import type { Entry, FindingSummary, UnansweredRequest } from "./entry.ts";
import { Explainer } from "./explainer.ts";
import { createEntryFilter, type EntryFilter, type Filters, matchesSource } from "./filters.ts";

export interface TimelineSink {
  /**
   * Called for every frame, with its entries that match the filters and its findings. It is called again, out of
   * order, for entries that match only once their frame has a late finding or their request is unanswered.
   */
  onFrame(frame: Frame, entries: Entry[], findings: FindingSummary[]): void;
  /** Called for a finding about an earlier frame. */
  onLateFinding(finding: FindingSummary): void;
  onUnanswered?(request: UnansweredRequest): void;
  callListener?: CallListener;
  /** Called between reads of the file. */
  flush?(): Promise<void> | void;
}

/** Returns the number of frames read. */
export async function readTimeline(
  path: string,
  filters: Filters,
  options: ReadTraceOptions,
  sink: TimelineSink,
): Promise<number> {
  const timeline = new Timeline(filters, sink);
  let frameCount = 0;
  for await (const frames of readBatches(path, options)) {
    timeline.addFrames(frames);
    frameCount += frames.length;
    await sink.flush?.();
  }
  // A followed trace is incomplete, so nothing can be concluded from its end.
  if (!options.follow) timeline.finish();
  await sink.flush?.();
  return frameCount;
}

/** A frame that the filters have rejected, in whole or in part. */
interface FilteredFrame {
  rejectedEntries: Entry[];
  hasAcceptedEntry: boolean;
}

/** What the auditor and the explainer reported while they read one frame. A problem may concern an earlier frame. */
interface Problems {
  findings: [FindingSummary, Frame][];
  unansweredRequests: UnansweredRequest[];
}

class Timeline {
  readonly #filters: Filters;
  readonly #sink: TimelineSink;
  readonly #matchesFilters: EntryFilter;
  readonly #decoder = new Decoder();
  readonly #explainer: Explainer;
  readonly #auditor: Auditor | undefined;
  /** The frame that the auditor or the explainer is reading, or undefined at the end of the trace. */
  #currentFrame: Frame | undefined;
  /** The problems that have not been emitted, by the `#currentFrame` at which they were reported. */
  readonly #problems = new Map<Frame | undefined, Problems>();
  /** An item lives for as long as the auditor, or `#pendingFrames`, retains its frame. */
  readonly #filteredFrames = new WeakMap<Frame, FilteredFrame>();
  /** The frames of rejected requests that have no response yet, by `seq`. */
  readonly #pendingFrames = new BoundedMap<number, Frame>();

  constructor(filters: Filters, sink: TimelineSink) {
    this.#filters = filters;
    this.#sink = sink;
    this.#matchesFilters = createEntryFilter(filters);
    const onUnanswered = (request: UnansweredRequest): void =>
      void this.#getProblems().unansweredRequests.push(request);
    this.#explainer = new Explainer({ listener: sink.callListener, onUnanswered });
    if (filters.audit)
      this.#auditor = new Auditor((finding, frame) => this.#getProblems().findings.push([finding, frame]));
  }

  /** Tuning that a port can skip: each stage runs on all of `frames` in a row, so its code stays in the CPU's cache. */
  addFrames(frames: Frame[]): void {
    const decodedFrames: DecodedFrame[] = [];
    for (const frame of frames) decodedFrames.push(this.#decoder.decodeFrame(frame));
    for (const decoded of decodedFrames) {
      this.#currentFrame = decoded.frame;
      this.#auditor?.addDecoded(decoded);
    }
    const explainedFrames: { frame: Frame; entries: Entry[] }[] = [];
    for (const decoded of decodedFrames) {
      this.#currentFrame = decoded.frame;
      explainedFrames.push({ frame: decoded.frame, entries: this.#explainer.pushDecoded(decoded) });
    }
    for (const { frame, entries } of explainedFrames) this.#emitFrame(frame, entries);
    this.#problems.clear();
  }

  finish(): void {
    this.#currentFrame = undefined;
    this.#explainer.finish();
    try {
      this.#auditor?.finish();
    } catch (error) {
      // A trace without MCP messages cannot be audited, but it can be shown.
      if (!(error instanceof EmptyTraceError)) throw error;
    }
    this.#emitLateProblems(this.#getProblems(), undefined);
  }

  #getProblems(): Problems {
    return this.#problems.getOrInsertComputed(this.#currentFrame, () => ({ findings: [], unansweredRequests: [] }));
  }

  #emitFrame(frame: Frame, allEntries: Entry[]): void {
    const problems = this.#problems.get(frame);
    const findings: FindingSummary[] = [];
    if (problems)
      for (const [finding, findingFrame] of problems.findings) if (findingFrame === frame) findings.push(finding);
    const entries = allEntries.filter((entry) => this.#matchesFilters(entry, frame, findings.length > 0));
    const { errors, method, grep } = this.#filters;
    if (errors || method || grep !== undefined) this.#retainRejectedEntries(frame, allEntries, entries);
    this.#sink.onFrame(frame, entries, entries.length > 0 ? findings : []);
    if (problems) this.#emitLateProblems(problems, frame);
  }

  #retainRejectedEntries(frame: Frame, allEntries: Entry[], acceptedEntries: Entry[]): void {
    for (const { replyTo = 0, kind, batchElement } of allEntries)
      if (kind !== "http" && batchElement === undefined) this.#pendingFrames.delete(replyTo);
    if (acceptedEntries.length === allEntries.length) return;
    const rejectedEntries = [...new Set(allEntries).difference(new Set(acceptedEntries))];
    this.#filteredFrames.set(frame, { rejectedEntries, hasAcceptedEntry: acceptedEntries.length > 0 });
    if (rejectedEntries.some(({ kind }) => kind === "request")) this.#pendingFrames.set(frame.seq, frame);
  }

  #emitLateProblems({ findings, unansweredRequests }: Problems, currentFrame: Frame | undefined): void {
    for (const request of unansweredRequests) {
      if (!matchesSource(this.#filters, request, request.from)) continue;
      if (this.#restoreEntries(this.#pendingFrames.get(request.seq), request)) this.#sink.onUnanswered?.(request);
    }
    for (const [finding, frame] of findings) {
      if (frame === currentFrame || !matchesSource(this.#filters, finding, finding.party)) continue;
      if (this.#restoreEntries(frame)) this.#sink.onLateFinding(finding);
    }
  }

  /**
   * Emits the rejected entries of `frame`, or only that of `request`, that match the filters now that they have a
   * problem. Returns whether the frame is part of the output.
   */
  #restoreEntries(frame: Frame | undefined, request?: UnansweredRequest): boolean {
    const filtered = frame && this.#filteredFrames.get(frame);
    if (!filtered) return true;
    const { restored = [], rejected = [] } = Object.groupBy(filtered.rejectedEntries, (entry) =>
      (!request || entry.index === request.index) && this.#matchesFilters(entry, frame, true) ? "restored" : "rejected",
    );
    filtered.rejectedEntries = rejected;
    filtered.hasAcceptedEntry ||= restored.length > 0;
    if (restored.length > 0) this.#sink.onFrame(frame, restored, []);
    return filtered.hasAcceptedEntry;
  }
}
