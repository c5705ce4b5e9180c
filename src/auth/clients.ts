// Client authentication at the token endpoint.
import { createPrivateKey, type KeyObject } from "node:crypto";
import { readFile } from "node:fs/promises";
import * as oauth from "oauth4webapi";
import { ErawireError, quoteTruncated } from "../protocol/errors.ts";
import { getErrorMessage } from "../util/errors.ts";
import { createAuthError, type IssuerMetadata, type OAuthClient, type Secret } from "./login.ts";
import { createSigningOptions, getKeyAlgorithms, toCryptoKeyPair } from "./signing-keys.ts";

export interface Credentials {
  client: oauth.Client;
  clientAuth: oauth.ClientAuth;
  secret?: string;
}

export async function loadCredentials(
  server: IssuerMetadata,
  { id, secret: secretSource, privateKey, keyId, algorithm, authMethod }: OAuthClient & { authMethod?: string },
): Promise<Credentials> {
  const client = { client_id: id };
  if (privateKey) {
    const keyObject = parsePrivateKey(await readSecret(privateKey, "private key"));
    const alg = selectAlgorithm(server, getKeyAlgorithms(keyObject), algorithm);
    const key = toCryptoKeyPair(keyObject, alg).privateKey;
    return { client, clientAuth: oauth.PrivateKeyJwt({ key, kid: keyId }, createSigningOptions(alg)) };
  }
  if (!secretSource) return { client, clientAuth: oauth.None() };

  const secret = await readSecret(secretSource, "client secret");
  const methods = authMethod ? [authMethod] : (server.token_endpoint_auth_methods_supported ?? ["client_secret_basic"]);
  if (methods.includes("client_secret_basic")) return { client, secret, clientAuth: createBasicAuth(id, secret) };
  if (methods.includes("client_secret_post")) return { client, secret, clientAuth: oauth.ClientSecretPost(secret) };
  if (methods.includes("client_secret_jwt")) return { client, secret, clientAuth: oauth.ClientSecretJwt(secret) };
  return { client, clientAuth: oauth.None() };
}

/** oauth4webapi also percent-encodes "-", "_" and ".". That is valid, but many servers do not decode it. */
function createBasicAuth(id: string, secret: string): oauth.ClientAuth {
  const encoded = btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret)}`);
  return (_server, _client, _body, headers) => headers.set("authorization", `Basic ${encoded}`);
}

export async function readSecret(secret: Secret, description: string): Promise<string> {
  try {
    let value: string;
    if (typeof secret === "string") value = secret;
    else if (typeof secret === "function") value = await secret();
    else value = new TextDecoder("utf-8", { fatal: true }).decode(await readFile(secret.file));
    if (value.trim() === "") throw new Error("it is empty");
    return value.trim();
  } catch (cause) {
    throw new ErawireError("invalid_argument", `Cannot read the ${description}: ${getErrorMessage(cause)}.`, { cause });
  }
}

/** Accepts an RSA, EC or Ed25519 key in any PEM format. */
function parsePrivateKey(pem: string): KeyObject {
  try {
    const key = createPrivateKey(pem);
    if (getKeyAlgorithms(key).length === 0) throw new Error("its type or curve is not supported");
    return key;
  } catch (cause) {
    const message = `client.privateKey must be an unencrypted RSA, EC or Ed25519 PEM key (${getErrorMessage(cause)}).`;
    throw new ErawireError("invalid_argument", message, { cause });
  }
}

/** `configured` overrides the server's list, which can be incomplete. */
function selectAlgorithm(server: IssuerMetadata, keyAlgorithms: string[], configured: string | undefined): string {
  const keyDescription = `client.privateKey signs with ${keyAlgorithms.join(", ")}`;
  if (configured !== undefined) {
    if (keyAlgorithms.includes(configured)) return configured;
    const message = `client.algorithm (--key-algorithm) is ${quoteTruncated(configured)}, but ${keyDescription}.`;
    throw new ErawireError("invalid_argument", message);
  }
  const supported = server.token_endpoint_auth_signing_alg_values_supported ?? keyAlgorithms;
  const algorithm = keyAlgorithms.find((candidate) => supported.includes(candidate));
  if (algorithm) return algorithm;
  const mismatch = `${keyDescription}, but ${server.issuer} lists only ${quoteTruncated(supported.join(", "))}`;
  throw createAuthError(`${mismatch}. Use another key, or override the list with --key-algorithm (client.algorithm).`);
}
