import { getErrorMessage } from "../util/errors.ts";
import type { Warn } from "./errors.ts";

/** Calls a handler that only observes. If it throws or rejects, that is a warning, and no request fails. */
export function callHandler(name: string, handler: () => unknown, warn: Warn): void {
  const reportError = (error: unknown): void => warn("handler_failed", `${name} threw: ${getErrorMessage(error)}`);
  try {
    const result = handler();
    if (result instanceof Promise) result.catch(reportError);
  } catch (error) {
    reportError(error);
  }
}
