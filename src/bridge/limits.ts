export const DEFAULT_BRIDGE_LIMITS = {
  /** Characters per tool result. Longer text is truncated with a note. */
  maxResultChars: 100_000,
  /** Model replies per question. */
  maxTurns: 25,
  /** Tokens per reply, including thinking. A reply that is truncated in a call is retried with twice this value. */
  maxTokens: 32_000,
  maxParallelCalls: 8,
  /** Consecutive turns in which all calls fail with the same error. A further call to those tools ends the question. */
  maxSameFailures: 3,
  /** Above either limit, tool definitions are deferred and the model uses tool search. */
  maxLoadedTools: 50,
  maxLoadedToolBytes: 60_000,
  /** The media limits apply per conversation, because every request contains the whole history. */
  maxImages: 100,
  maxPdfPages: 600,
  /** Base64 bytes. Of the API's 32 MB per request, 4 MB are reserved for tools and 4 MB for a million text tokens. */
  maxMediaBytes: 24_000_000,
};

export type BridgeLimits = typeof DEFAULT_BRIDGE_LIMITS;
