import { once } from "node:events";
import { pathToFileURL } from "node:url";
import { type Command, InvalidArgumentError, Option } from "commander";
import {
  type FindingSummary,
  findSlowestRow,
  formatLatency,
  formatSummaryRow,
  SUMMARY_COLUMNS,
  type SummaryRow,
} from "../../timeline/entry.ts";
import { createCallFilter, type Filters } from "../../timeline/filters.ts";
import { Summarizer } from "../../timeline/summary.ts";
import { readTimeline } from "../../timeline/timeline.ts";
import { UsageError } from "../../util/errors.ts";
import { escapeControlCharacters, escapeToLine } from "../../util/text.ts";
import type { ReadTraceOptions } from "../../wire/reader.ts";
import { openBrowser } from "../browser.ts";
import { EXIT, getStopSignal } from "../exit.ts";
import { limitOldGeneration, limitYoungGeneration } from "../heap.ts";
import { addExamples, collectValues, parsePort } from "../options.ts";
import { formatTable, printJson, printWarning, writeStderr, writeStdout } from "../terminal.ts";
import { Printer } from "../trace-printer.ts";

/** Limits the warnings about invalid lines, so that they do not obscure the timeline. */
const MAX_DAMAGE_REPORTS = 10;
const TERMINAL_FLAGS = ["json", "raw", "brief", "summary"];

interface ShowFlags extends Filters {
  html?: string;
  listen?: number;
  open?: boolean;
  summary?: boolean;
  follow?: boolean;
  brief?: boolean;
  raw?: boolean;
  json?: boolean;
}

export function registerCommand(program: Command): void {
  const command = program
    .command("show")
    .description(
      "Explain each frame of a trace: its purpose, its specification section, its latency and its rule violations. " +
        "→ is from the client, ← is to it.",
    )
    .argument("<trace...>", "a trace from --record, tap or import; a web page can show several")
    .addOption(
      new Option("--html <file>", "write one self-contained web page").conflicts([...TERMINAL_FLAGS, "follow"]),
    )
    .addOption(
      new Option("--listen <port>", "serve the page, and follow the traces as they grow; 0 is any free port")
        .argParser(parsePort)
        .conflicts([...TERMINAL_FLAGS, "html"]),
    )
    .addOption(
      new Option("--open", "open the page in a browser; alone, it implies --listen 0").conflicts(TERMINAL_FLAGS),
    )
    .addOption(
      new Option("--summary", "print the calls, errors, latencies and bytes of each method and tool").conflicts([
        "follow",
        "raw",
        "brief",
        "errors",
        "grep",
      ]),
    )
    .option("-f, --follow", "keep reading as the trace grows")
    .option("--brief", "one line for each message, without the explanations")
    .option("--raw", "also show the exact text and the HTTP headers")
    .option("--json", "print each entry and each finding as a line of JSON, or the summary as JSON")
    .option("--no-audit", "do not check the frames against the specification")
    .optionsGroup("Filters:")
    .option("--all", "include routine HTTP framing")
    .option("--method <pattern>", "only this method and its responses; * matches anything (repeatable)", collectValues)
    .option("--server <label>", "only this server")
    .addOption(new Option("--from <party>", "only frames from this party").choices(["client", "server"]))
    .option("--errors", "only errors, tool errors and rule violations")
    .option("--grep <text>", "only entries that contain this text, ignoring case")
    .option("--frames <range>", "only these frames, such as 7, 10-20 or 100-", parseRange)
    .action(showTrace);
  addExamples(
    command,
    "erawire show trace.jsonl",
    "erawire show trace.jsonl --method 'tools/*' --raw",
    "erawire show trace.jsonl --summary",
    "erawire show trace.jsonl --open",
    "erawire show legacy.jsonl modern.jsonl --html eras.html",
  );
}

async function showTrace(paths: [string, ...string[]], flags: ShowFlags): Promise<void> {
  limitOldGeneration();
  let damagedLineCount = 0;
  const options: ReadTraceOptions = {
    follow: flags.follow ? getStopSignal() : undefined,
    onWarning: printWarning,
    onDamage(message) {
      process.exitCode = EXIT.usage;
      if (++damagedLineCount <= MAX_DAMAGE_REPORTS) printWarning(message);
    },
  };

  if (flags.html !== undefined) {
    const { writePage } = await import("../../viewer/write.ts");
    await writePage(flags.html, paths, flags, options);
    writeStderr(`Wrote ${escapeToLine(flags.html)}.${flags.open ? "" : " Open it in a browser."}`);
    if (flags.open) await openPage(pathToFileURL(flags.html));
  } else if (flags.listen !== undefined || flags.open) {
    const { servePage } = await import("../../viewer/serve.ts");
    const onListen = (url: URL): void => {
      writeStdout(url.href);
      writeStderr(`Following ${escapeToLine(paths.join(", "))}. Press Ctrl-C to stop.`);
      if (flags.open) void openPage(url);
    };
    await servePage(paths, flags, { ...options, port: flags.listen ?? 0, follow: getStopSignal(), onListen });
  } else if (paths.length > 1) {
    throw new UsageError("Several traces require a web page. Add --html FILE or --open, or pass one trace.");
  } else if (flags.summary) {
    await printSummary(paths[0], flags, options);
  } else {
    await printTimeline(paths[0], flags, options);
  }
  if (damagedLineCount > MAX_DAMAGE_REPORTS) printWarning(`The trace has ${damagedLineCount} invalid lines in total.`);
}

async function openPage(url: URL): Promise<void> {
  if (!(await openBrowser(url))) printWarning(`Cannot start a browser. Open ${url.href} yourself.`);
}

async function printSummary(path: string, flags: ShowFlags, options: ReadTraceOptions): Promise<void> {
  const callListener = new Summarizer(createCallFilter(flags));
  await readTimeline(path, { audit: false }, options, {
    onFrame() {},
    onLateFinding() {},
    callListener,
    flush: limitYoungGeneration,
  });
  const summary = callListener.getSummary();
  if (flags.json) return printJson(summary);
  if (summary.methods.length === 0) return writeStderr("No request is in the trace, or none matches the filters.");

  const formatRows = (heading: string, rows: SummaryRow[]): string =>
    formatTable([
      [heading, ...SUMMARY_COLUMNS, "slowest"],
      ...rows.map((row) => [
        ...formatSummaryRow(row).map(escapeToLine),
        row.slowest ? `frame ${row.slowest.seq}` : "-",
      ]),
    ]);
  writeStdout(formatRows("method", summary.methods));
  if (summary.tools.length > 0) writeStdout(`\n${formatRows("tool", summary.tools)}`);
  const { name, max = 0, slowest } = findSlowestRow(summary) ?? {};
  if (slowest)
    writeStdout(`\nThe slowest call is ${escapeToLine(name)} in frame ${slowest.seq}: ${formatLatency(max)}.`);
}

async function printTimeline(path: string, flags: ShowFlags, options: ReadTraceOptions): Promise<void> {
  const printer = new Printer(process.stdout, {
    showsExplanations: !flags.brief,
    maxRawLength: flags.raw ? Number.POSITIVE_INFINITY : 0,
  });
  const formatFinding = (finding: FindingSummary, isLate: boolean): string =>
    flags.json ? formatJsonLine({ kind: "finding", ...finding }) : printer.formatFinding(finding, isLate);
  let output = "";
  let entryCount = 0;

  const frameCount = await readTimeline(path, flags, options, {
    onFrame(frame, entries, findings) {
      entryCount += entries.length;
      for (const entry of entries) output += flags.json ? formatJsonLine(entry) : printer.formatEntry(entry, frame);
      for (const finding of findings) output += formatFinding(finding, false);
    },
    onLateFinding(finding) {
      output += formatFinding(finding, true);
    },
    onUnanswered(request) {
      output += flags.json ? formatJsonLine({ kind: "unanswered", ...request }) : printer.formatUnanswered(request);
    },
    async flush() {
      limitYoungGeneration();
      const text = output;
      output = "";
      // Apply backpressure, or a slow reader such as a pager would cause the whole timeline to be buffered.
      if (text !== "" && !process.stdout.write(text)) await once(process.stdout, "drain");
    },
  });
  if (frameCount === 0) writeStderr("The trace has no frames.");
  else if (entryCount === 0) writeStderr(`None of the ${frameCount} frames matches the filters.`);
}

function formatJsonLine(value: object): string {
  return `${escapeControlCharacters(JSON.stringify(value), process.stdout)}\n`;
}

function parseRange(text: string): [number, number] {
  const [match, first, dash, last] = /^(\d*)(-?)(\d*)$/.exec(text) ?? [];
  const range: [number, number] = [Number(first), dash ? Number(last || Number.POSITIVE_INFINITY) : Number(first)];
  if (!match || range[0] > range[1])
    throw new InvalidArgumentError("Expected a frame number or an ascending range, such as 7, 10-20 or 100-.");
  return range;
}
