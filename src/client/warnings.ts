import type { Redactor, Warn, Warning } from "../protocol/errors.ts";
import { callHandler } from "../protocol/handlers.ts";
import type { ConnectOptions } from "./options.ts";

/** The maximum number of distinct warnings for one client. */
const MAX_WARNINGS = 1_000;
/** These mean that state or changes may be lost. Without `onWarning` they become process warnings. */
const LOSS_CODES: Warning["code"][] = ["server_restarted", "watch_interrupted"];

/** Redacts each warning and reports it once. A restart is reported every time. */
export function createWarn(onWarning: ConnectOptions["onWarning"], redactor: Redactor): Warn {
  const reported = new Set<string>();
  const emitProcessWarning: Warn = (code, message) =>
    process.emitWarning(redactor.redactText(message), { type: "ErawireWarning", code });

  return (code, message) => {
    if (!onWarning && !LOSS_CODES.includes(code)) return;
    if (code !== "server_restarted") {
      // A server that logs to stdout gives a different message for each line, so these count as one warning.
      const key = code === "not_a_message" ? code : message;
      if (reported.has(key) || reported.size >= MAX_WARNINGS) return;
      reported.add(key);
    }
    if (!onWarning) return emitProcessWarning(code, message);
    callHandler("onWarning", () => onWarning({ code, message: redactor.redactText(message) }), emitProcessWarning);
  };
}
