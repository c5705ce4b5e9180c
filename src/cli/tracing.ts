// Implements --wire and --record. With both, the terminal shows the same `seq` numbers and placeholders as the file.
import type { Observer } from "../protocol/wire-event.ts";
import type { Frame } from "../wire/format.ts";
import { record } from "../wire/recorder.ts";
import { Tracer } from "../wire/tracer.ts";
import { writeStderr } from "./terminal.ts";

/** --wire truncates longer messages. --record stores them in full. */
const MAX_RAW_LENGTH = 2_000;

interface WireFlags {
  wire?: boolean;
  record?: string;
  overwrite?: boolean;
}

interface WireObservers {
  /** Returns the observer for one server or for Claude. `label` distinguishes several servers. */
  getObserver(label?: string): Observer;
  close(): void;
}

/** `listener` receives each frame, after redaction. */
export async function observeWire(
  flags: WireFlags,
  secrets: string[],
  listener?: (frame: Frame) => void,
): Promise<WireObservers> {
  const printFrame = flags.wire ? await createLivePrinter() : undefined;
  const onFrame = (frame: Frame): void => {
    printFrame?.(frame);
    listener?.(frame);
  };
  if (flags.record === undefined) {
    const tracer = new Tracer(onFrame, { secrets });
    return { getObserver: (label) => tracer.observer(label), close: () => tracer.flush() };
  }
  const ifExists = flags.overwrite ? "overwrite" : "fail";
  const recording = record(flags.record, { secrets, ifExists, onFrame });
  return {
    getObserver: (label) => (label === undefined ? recording : recording.server(label)),
    close: recording.close,
  };
}

async function createLivePrinter(): Promise<(frame: Frame) => void> {
  const [{ Explainer }, { Printer }] = await Promise.all([
    import("../timeline/explainer.ts"),
    import("./trace-printer.ts"),
  ]);
  const explainer = new Explainer();
  const rawPrinter = new Printer(process.stderr, { showsExplanations: false, maxRawLength: MAX_RAW_LENGTH });
  // Claude traffic is printed without raw text, because each request repeats the whole conversation.
  const briefPrinter = new Printer(process.stderr, { showsExplanations: false, maxRawLength: 0 });
  return (frame) => {
    for (const entry of explainer.push(frame)) {
      const isMcp = entry.peer !== "claude";
      if (!entry.minor || (isMcp && frame.type === "response"))
        writeStderr((isMcp ? rawPrinter : briefPrinter).formatEntry(entry, frame).trimEnd());
    }
  };
}
