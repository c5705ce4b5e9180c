import { mkdirSync, writeFileSync } from "node:fs";
import { Session } from "node:inspector/promises";
import { basename, dirname } from "node:path";

/** Starts the CPU profiler. The returned function saves the profile to `file` and prints the top functions. */
export async function startProfile(file) {
  const session = new Session();
  session.connect();
  await session.post("Profiler.enable");
  await session.post("Profiler.setSamplingInterval", { interval: 200 });
  await session.post("Profiler.start");
  return async () => {
    const { profile } = await session.post("Profiler.stop");
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, JSON.stringify(profile));
    console.error(`${file}\n${summarizeProfile(profile)}`);
  };
}

function summarizeProfile({ nodes }) {
  const hitCounts = new Map();
  let totalHitCount = 0;
  for (const { callFrame, hitCount = 0 } of nodes) {
    const { functionName, url, lineNumber } = callFrame;
    if (functionName === "(idle)") continue;
    const location = `${functionName || "(anonymous)"} ${url && `${basename(url)}:${lineNumber + 1}`}`;
    hitCounts.set(location, (hitCounts.get(location) ?? 0) + hitCount);
    totalHitCount += hitCount;
  }
  const topLocations = [...hitCounts].sort((a, b) => b[1] - a[1]).slice(0, 25);
  return topLocations
    .map(([location, count]) => `${((100 * count) / totalHitCount).toFixed(1).padStart(7)}%  ${location}`)
    .join("\n");
}
