// Reduces the samples of one run, which are in round order, to medians.

export function computeMedian(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

export const computeMedianMetric = (samples, key = "ms") => computeMedian(samples.map((metrics) => metrics[key]));

/** Compares within each round, so that a change in the machine's speed between rounds cancels out. */
export const computeSpeedRatio = (samples, referenceSamples) =>
  computeMedian(samples.map(({ ms }, round) => referenceSamples[round].ms / ms));

/** Returns the median time that `samples` takes beyond the sum of `references`, also within each round. */
export const computeOverheadMs = (samples, ...references) =>
  computeMedian(samples.map(({ ms }, round) => references.reduce((rest, other) => rest - other[round].ms, ms)));
