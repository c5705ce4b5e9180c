// DPoP (RFC 9449): the key that tokens are bound to, and the proofs of token requests.
import * as oauth from "oauth4webapi";
import { DEFAULT_DPOP_ALGORITHM, importDpopKey } from "./dpop-proof.ts";
import type { DpopKey } from "./login.ts";
import { createSigningOptions, generateSigningKey, SIGNING_ALGORITHMS, toCryptoKeyPair } from "./signing-keys.ts";

/** The first algorithm that every defined member of `supportedLists` contains. */
export function findDpopAlgorithm(supportedLists: (string[] | undefined)[]): string | undefined {
  return SIGNING_ALGORITHMS.find((algorithm) => supportedLists.every((list) => list?.includes(algorithm) ?? true));
}

export async function generateDpopKey(alg = DEFAULT_DPOP_ALGORITHM): Promise<DpopKey> {
  return { ...(await generateSigningKey(alg)).export({ format: "jwk" }), alg };
}

/** Creates oauth4webapi's `DPoP` option. */
export function createDpopHandle(key: DpopKey): oauth.DPoPHandle {
  const { alg = DEFAULT_DPOP_ALGORITHM } = key;
  return oauth.DPoP({}, toCryptoKeyPair(importDpopKey(key), alg), createSigningOptions(alg));
}
