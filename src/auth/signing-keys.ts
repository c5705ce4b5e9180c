// Selects the JWS algorithm of a client assertion or a DPoP proof, and imports the key for oauth4webapi.
import { createPrivateKey, createPublicKey, type KeyObject } from "node:crypto";
import * as oauth from "oauth4webapi";

const RSA_ALGORITHMS = ["RS256", "PS256", "RS384", "PS384", "RS512", "PS512"];
/** By the JWK's `crv` or `kty`, in order of preference. "EdDSA" is the name that "Ed25519" replaces (RFC 9864). */
const ALGORITHMS_BY_KEY_TYPE: Record<string, string[]> = {
  "P-256": ["ES256"],
  "P-384": ["ES384"],
  "P-521": ["ES512"],
  Ed25519: ["Ed25519", "EdDSA"],
  RSA: RSA_ALGORITHMS,
};
export const SIGNING_ALGORITHMS = Object.values(ALGORITHMS_BY_KEY_TYPE).flat();

/** The algorithms that `key` can sign with. The first is the default. */
export function getKeyAlgorithms(key: KeyObject): string[] {
  const { crv, kty = "" } = key.export({ format: "jwk" });
  return ALGORITHMS_BY_KEY_TYPE[crv ?? kty] ?? [];
}

/** The Web Crypto parameters of a key that signs with the JWS `algorithm`. */
function getKeyParameters(algorithm: string): { name: string; hash?: string; namedCurve?: string } {
  const bitCount = algorithm.slice(2);
  if (algorithm.startsWith("RS")) return { name: "RSASSA-PKCS1-v1_5", hash: `SHA-${bitCount}` };
  if (algorithm.startsWith("PS")) return { name: "RSA-PSS", hash: `SHA-${bitCount}` };
  if (algorithm.startsWith("ES"))
    return { name: "ECDSA", namedCurve: algorithm === "ES512" ? "P-521" : `P-${bitCount}` };
  return { name: "Ed25519" };
}

export async function generateSigningKey(algorithm: string): Promise<KeyObject> {
  const { privateKey } = await oauth.generateKeyPair(algorithm, { extractable: true });
  return createPrivateKey({ key: await crypto.subtle.exportKey("jwk", privateKey), format: "jwk" });
}

export function toCryptoKeyPair(key: KeyObject, algorithm: string): oauth.CryptoKeyPair {
  const parameters = getKeyParameters(algorithm);
  return {
    privateKey: key.toCryptoKey(parameters, false, ["sign"]),
    publicKey: createPublicKey(key).toCryptoKey(parameters, true, ["verify"]),
  };
}

/** oauth4webapi derives `alg` from the key, and so would never send "EdDSA". */
export function createSigningOptions(algorithm: string): oauth.ModifyAssertionOptions {
  return {
    [oauth.modifyAssertion]: (header) => {
      header.alg = algorithm;
    },
  };
}
