// What the importers of all formats share.
import type { Omission, WireEvent } from "../../protocol/wire-event.ts";

/** Receives what an importer finds in a capture. */
export interface CaptureSink {
  /** `time` is in milliseconds since the epoch. `server` is the label of the event's server. */
  emit(event: WireEvent, time?: number, server?: string): void;
  /** Reports damage at `position`, such as "line 7". The import continues. */
  reportDamage(position: string, reason: string): void;
}

/** Parses a format that has one record per line. */
export interface LineParser {
  /** `line` has no line terminator. Returns the reason if the line is damaged. */
  parseLine(line: string, lineNumber: number): string | undefined;
  /** Called after the last line. */
  end?(): void;
  /** Records a gap on each connection to which a damaged line may belong. */
  recordLoss(description: string): void;
}

interface FormatDefinition {
  /** The value of --format. */
  name: string;
  description: string;
  omits: Omission[];
  /** What to tell the user if the capture has no messages. */
  advice: string;
  /** Whether `head`, the start of a file, has this format. */
  isMatch(head: string): boolean;
}

export interface LineFormat extends FormatDefinition {
  createParser(sink: CaptureSink): LineParser;
}

/** A format that is parsed as a whole. */
export interface DocumentFormat extends FormatDefinition {
  maxBytes: number;
  parseDocument(text: string, sink: CaptureSink): void;
}

export type CaptureFormat = LineFormat | DocumentFormat;
