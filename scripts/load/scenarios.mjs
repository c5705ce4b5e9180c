import { runBlockedServer, runBurst, runNotificationFlood, runUnreadResponses } from "./backpressure.mjs";
import { runCalls, runCycles } from "./endurance.mjs";
import { runChaos, runLoadBalanced, runStreamFaults } from "./faults.mjs";
import { runCompressionBomb, runDeepNesting, runExpensiveSchema, runUnterminatedMessage } from "./limits.mjs";

const createModernSetup = (reply) => ({ era: "modern", reply });
const createLegacySetup = (reply) => ({ era: "legacy", reply });
const createHttp2Setup = (era, reply) => ({ era, reply, protocol: "h2" });

/**
 * `run(setup, context)` throws if a check fails, and otherwise returns a summary. `--short` omits `extendedSetups`.
 */
export const SCENARIOS = {
  calls: {
    run: runCalls,
    setups: [createModernSetup("stdio"), createLegacySetup("sse")],
    extendedSetups: [createLegacySetup("stdio"), createModernSetup("json"), createHttp2Setup("modern", "json")],
  },
  cycles: {
    run: runCycles,
    setups: [createLegacySetup("stdio"), createLegacySetup("sse")],
    extendedSetups: [createModernSetup("stdio"), createModernSetup("json"), createHttp2Setup("legacy", "sse")],
  },
  chaos: {
    run: runChaos,
    setups: [
      createModernSetup("stdio"),
      createModernSetup("json"),
      createLegacySetup("sse"),
      createHttp2Setup("modern", "json"),
      createHttp2Setup("legacy", "sse"),
    ],
    extendedSetups: [
      createLegacySetup("stdio"),
      createLegacySetup("json"),
      createModernSetup("sse"),
      createHttp2Setup("legacy", "json"),
      createHttp2Setup("modern", "sse"),
    ],
  },
  resets: {
    run: runStreamFaults,
    setups: [createHttp2Setup("modern", "json"), createHttp2Setup("legacy", "sse")],
    extendedSetups: [createHttp2Setup("legacy", "json"), createHttp2Setup("modern", "sse")],
  },
  burst: {
    run: runBurst,
    setups: [createLegacySetup("stdio"), createModernSetup("json")],
    extendedSetups: [
      createModernSetup("stdio"),
      createLegacySetup("sse"),
      createHttp2Setup("modern", "json"),
      createHttp2Setup("legacy", "sse"),
    ],
  },
  frozen: {
    run: runBlockedServer,
    setups: [createLegacySetup("stdio"), createModernSetup("json")],
    extendedSetups: [
      createModernSetup("stdio"),
      createLegacySetup("sse"),
      createHttp2Setup("modern", "json"),
      createHttp2Setup("legacy", "sse"),
    ],
  },
  flood: {
    run: runNotificationFlood,
    setups: [createLegacySetup("stdio"), createModernSetup("sse")],
    extendedSetups: [createModernSetup("stdio"), createLegacySetup("sse"), createHttp2Setup("modern", "sse")],
  },
  pestered: { run: runUnreadResponses, setups: [createLegacySetup("stdio")] },
  balanced: { run: runLoadBalanced, setups: [createModernSetup("sse")], extendedSetups: [createModernSetup("json")] },
  endless: {
    run: runUnterminatedMessage,
    setups: [createModernSetup("stdio"), createModernSetup("json"), createModernSetup("sse")],
    extendedSetups: [
      { ...createModernSetup("stdio"), shape: "no id" },
      { ...createModernSetup("sse"), shape: "many lines" },
      createHttp2Setup("modern", "json"),
      createHttp2Setup("legacy", "sse"),
    ],
  },
  bomb: {
    run: runCompressionBomb,
    setups: [
      { ...createHttp2Setup("modern", "json"), encoding: "gzip" },
      { ...createHttp2Setup("legacy", "sse"), encoding: "zstd" },
    ],
    extendedSetups: [
      { ...createHttp2Setup("modern", "sse"), encoding: "br" },
      { ...createLegacySetup("sse"), encoding: "gzip" },
      { ...createModernSetup("json"), encoding: "br" },
      { ...createModernSetup("json"), encoding: "zstd" },
    ],
  },
  // Twenty million levels fit in one message, and would not fit in the heap once parsed.
  nested: {
    run: runDeepNesting,
    setups: [2_000, 20_000_000].map((depth) => ({ ...createModernSetup("stdio"), depth })),
    extendedSetups: [{ ...createLegacySetup("sse"), depth: 20_000_000 }],
  },
  schemas: {
    run: runExpensiveSchema,
    setups: ["deep", "wide", "backtracking"].map((schema) => ({ ...createModernSetup("stdio"), schema })),
    extendedSetups: ["doubling", "quadratic"].map((schema) => ({ ...createModernSetup("stdio"), schema })),
  },
};
