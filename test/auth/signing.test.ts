// The algorithms of client assertions and DPoP proofs.
import { createHmac, createPublicKey, generateKeyPairSync, type KeyObject, verify } from "node:crypto";
import { expect, test } from "vitest";
import { logIn } from "../../src/auth/index.ts";
import { captureRejection, createChallenge, decodeJwtPart, startOAuthFixture } from "./support.ts";

const grant = { type: "client_credentials" } as const;
const KEYS = {
  rsa: generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey,
  ed25519: generateKeyPairSync("ed25519").privateKey,
  p521: generateKeyPairSync("ec", { namedCurve: "P-521" }).privateKey,
  secp256k1: generateKeyPairSync("ec", { namedCurve: "secp256k1" }).privateKey,
};
const createClient = (keyName: keyof typeof KEYS, algorithm?: string) => ({
  id: "ci",
  privateKey: String(KEYS[keyName].export({ type: "pkcs8", format: "pem" })),
  algorithm,
});

/** Returns the `alg` of `jwt`, after verifying its signature with that algorithm. */
function verifyJwt(jwt: string, key: KeyObject) {
  const { alg } = decodeJwtPart(jwt, 0);
  const [header, claims, signature] = jwt.split(".");
  const options = {
    key,
    dsaEncoding: "ieee-p1363",
    padding: alg.startsWith("PS") ? 6 : undefined,
    saltLength: -1,
  } as const;
  const hash = alg.startsWith("Ed") ? null : `sha${alg.slice(2)}`;
  expect(verify(hash, Buffer.from(`${header}.${claims}`), options, Buffer.from(signature, "base64url"))).toBe(true);
  return alg;
}

test.each([
  ["ed25519", ["RS256", "EdDSA"], "EdDSA"],
  ["ed25519", ["Ed25519"], "Ed25519"],
  ["rsa", ["ES256", "PS256"], "PS256"],
  ["rsa", ["PS256", "RS256"], "RS256"],
  ["rsa", ["none", "HS256", "RS384"], "RS384"],
  ["rsa", ["PS512"], "PS512"],
  ["p521", ["ES256", "ES512"], "ES512"],
] as const)("a %s key and the list %j give %s, also in a renewal", async (keyName, supported, expected) => {
  const { url, store, authority, connectClient } = await startOAuthFixture();
  authority.metadata.token_endpoint_auth_signing_alg_values_supported = supported;
  await logIn(url, { store, grant, client: createClient(keyName) });
  authority.access.clear();
  await connectClient();
  const assertions = authority.getRequests("/token").map(({ form }) => form.client_assertion);
  expect(assertions.map((jwt) => verifyJwt(jwt, KEYS[keyName]))).toEqual([expected, expected]);
});

test("a key with no listed algorithm is rejected, unless client.algorithm overrides the list", async () => {
  const { authority, connectClient } = await startOAuthFixture();
  authority.metadata.token_endpoint_auth_signing_alg_values_supported = ["PS256"];
  const { message } = await captureRejection(connectClient({ grant, client: createClient("ed25519") }));
  expect(message).toMatch(/signs with Ed25519, EdDSA, but .* lists only "PS256".*--key-algorithm/);
  await connectClient({ grant, client: createClient("ed25519", "EdDSA") });
  expect(authority.getRequests("/token").map(({ form }) => verifyJwt(form.client_assertion, KEYS.ed25519))).toEqual([
    "EdDSA",
  ]);
});

test.each([
  [createClient("rsa", "ES256"), "--key-algorithm"],
  [createClient("secp256k1"), "curve is not supported"],
])("an unusable key or algorithm rejects with invalid_argument (%#)", async (client, expected) => {
  const { connectClient } = await startOAuthFixture();
  const { code, message } = await captureRejection(connectClient({ grant, client }));
  expect([code, message]).toEqual(["invalid_argument", expect.stringContaining(expected)]);
});

test("a secret signs an assertion if the server lists only client_secret_jwt", async () => {
  const { authority, connectClient } = await startOAuthFixture();
  authority.metadata.token_endpoint_auth_methods_supported = ["client_secret_jwt"];
  await connectClient({ grant, client: { id: "ci", secret: "hunter2" } });
  const [header, claims, signature] = authority.getRequests("/token")[0].form.client_assertion.split(".");
  expect(signature).toBe(createHmac("sha256", "hunter2").update(`${header}.${claims}`).digest("base64url"));
});

test.each([
  [["PS256", "ES256"], undefined, undefined, "ES256"],
  [["EdDSA"], undefined, undefined, "EdDSA"],
  [["ES256", "PS256"], ["PS256"], undefined, "PS256"],
  [["ES256", "ES384"], undefined, "RS256 ES384", "ES384"],
])("DPoP with the lists %j, %j and %j uses %s", async (issuerList, resourceList, challengeList, expected) => {
  const { authority, resourceMetadata, server, connectClient } = await startOAuthFixture();
  authority.metadata.dpop_signing_alg_values_supported = issuerList;
  resourceMetadata.dpop_signing_alg_values_supported = resourceList;
  server.overrides["/mcp"] = ({ headers }, getDefault) =>
    headers.dpop ? getDefault() : createChallenge(401, `Bearer, DPoP algs="${challengeList ?? ""}"`);
  await connectClient();
  authority.access.clear();
  await connectClient();
  const proofs = [...authority.getRequests("/token"), ...server.getRequests("/mcp").slice(-1)].map(({ headers }) =>
    String(headers.dpop),
  );
  const getProofKey = (proof: string) => createPublicKey({ key: decodeJwtPart(proof, 0).jwk, format: "jwk" });
  expect(proofs.map((proof) => verifyJwt(proof, getProofKey(proof)))).toEqual(Array(3).fill(expected));
});
