// Tuning that a port can skip: V8's default heap sizes would take `show` past 200 MB on a long trace.
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** A larger young generation is no faster, and V8 would grow it to 64 MiB. */
const MAX_YOUNG_GENERATION_BYTES = 16_000_000;

export function limitOldGeneration(): void {
  // By default, it may grow to four times its live size between collections.
  setFlagsFromString("--heap-growing-percent=25");
  // The objects of a batch of frames survive together, so V8 could mistake them for long-lived and allocate them there.
  setFlagsFromString("--no-allocation-site-pretenuring");
}

/** V8 reads its maximum only at start-up, so this stops the growth once the size is reached. Call it at intervals. */
export function limitYoungGeneration(): void {
  const size = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space")?.space_size ?? 0;
  if (size >= MAX_YOUNG_GENERATION_BYTES) setFlagsFromString("--semi-space-growth-factor=1");
}
