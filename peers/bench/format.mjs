// Formats numbers, ranges, goals and Markdown tables.

export const NO_VALUE = "-";
export const REPLY_LABELS = {
  distant: "distant",
  stdio: "stdio",
  json: "HTTP JSON",
  sse: "HTTP SSE",
  h2: "HTTP/2 TLS",
};

export const formatNumber = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

/** Formats the minimum and the maximum of `values`, or one number if they print the same. */
export function formatRange(values, formatValue = formatNumber) {
  return [...new Set([Math.min(...values), Math.max(...values)].map((value) => formatValue(value)))].join("–");
}

export function formatDuration(values) {
  return Math.max(...values) < 1 ? `${formatRange(values.map((ms) => ms * 1000))} µs` : `${formatRange(values)} ms`;
}

export const formatRate = (values) => `${formatRange(values.map((ms) => 1000 / ms))}/s`;

// Ratios are rounded down, so that a value just below a goal never prints as equal to it.
export const formatPercent = (ratios) => `${formatRange(ratios, (ratio) => Math.floor(ratio * 100))}%`;

export function formatMultiple(ratios) {
  const digitCount = Math.min(...ratios) < 2 ? 2 : 1;
  const scale = 10 ** digitCount;
  return `${formatRange(ratios, (ratio) => (Math.floor(ratio * scale) / scale).toFixed(digitCount))}x`;
}

/** `values` has one value for each run, and `isMet` tests one of them. */
export function formatGoalStatus(goal, values, isMet) {
  const missCount = values.filter((value) => !isMet(value)).length;
  if (missCount === 0) return `${goal}: met`;
  return `${goal}: **missed**${missCount < values.length ? ` in ${missCount} of ${values.length} runs` : ""}`;
}

export function formatTable(header, rows) {
  return [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
