// The DPoP proof of a request to the MCP server (RFC 9449, section 7). It is signed here, because oauth4webapi signs
// only requests that it sends, and loading its fetch classes would add 20 ms to every command.
import { constants, createPrivateKey, createPublicKey, hash, type KeyObject, randomUUID, sign } from "node:crypto";
import type { HeaderMap } from "../protocol/wire-event.ts";
import type { DpopKey } from "./login.ts";

/** For a key that has no `alg`, and for servers that list no common algorithm. */
export const DEFAULT_DPOP_ALGORITHM = "ES256";

const privateKeys = new WeakMap<DpopKey, KeyObject>();

export function importDpopKey(key: DpopKey): KeyObject {
  return privateKeys.getOrInsertComputed(key, () => createPrivateKey({ key, format: "jwk" }));
}

/** The Authorization and DPoP headers of one request. */
export function createDpopHeaders(
  token: string,
  key: DpopKey,
  { method, url, nonce }: { method: string; url: URL; nonce: string | undefined },
): HeaderMap {
  const { alg = DEFAULT_DPOP_ALGORITHM } = key;
  const privateKey = importDpopKey(key);
  const header = { typ: "dpop+jwt", alg, jwk: createPublicKey(privateKey).export({ format: "jwk" }) };
  const claims = {
    jti: randomUUID(),
    iat: Math.floor(Date.now() / 1000),
    htm: method,
    htu: url.origin + url.pathname,
    ath: hash("sha256", token, "base64url"),
    nonce,
  };
  const input = [header, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return { authorization: `DPoP ${token}`, dpop: `${input}.${signJws(input, privateKey, alg)}` };
}

/** RFC 7518, section 3. */
function signJws(input: string, key: KeyObject, algorithm: string): string {
  const digest = algorithm.startsWith("Ed") ? null : `sha${algorithm.slice(2)}`;
  const padding = algorithm.startsWith("PS") ? constants.RSA_PKCS1_PSS_PADDING : undefined;
  const options = { key, padding, saltLength: constants.RSA_PSS_SALTLEN_DIGEST, dsaEncoding: "ieee-p1363" } as const;
  return sign(digest, Buffer.from(input), options).toString("base64url");
}
