// Reads the files of --ca, --cert and --key. They are validated here, because OpenSSL ignores an invalid CA, and its
// other errors name no file. No error message quotes a file's content.
import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { getVariable } from "../config/variables.ts";
import type { TlsOptions } from "../net/dispatcher.ts";
import { describeFileError, UsageError } from "../util/errors.ts";
import type { TlsFlags } from "./options.ts";

const PASSPHRASE_VARIABLE = "ERAWIRE_KEY_PASSPHRASE";
/** RFC 7468, section 2: text outside the blocks is ignored. A truncated block is matched, so that it is reported. */
const PEM_BLOCK = /-----BEGIN ([A-Z\d ]+)-----(?:(?!-----).)*(?:-----END \1-----)?/gs;

interface PemFile {
  /** The flag and the path, for error messages. */
  name: string;
  certificates: string[];
  privateKey: string | undefined;
}

export function readTlsFlags({ ca, cert, key }: TlsFlags): TlsOptions {
  if (cert === undefined && key !== undefined) throw new UsageError("--key requires --cert, the client certificate.");
  return {
    ...(ca !== undefined && { ca: getCertificates(readPemFile("--ca", ca)) }),
    ...(cert !== undefined && readClientCertificate(cert, key)),
  };
}

function readClientCertificate(certPath: string, keyPath: string | undefined): TlsOptions {
  const certFile = readPemFile("--cert", certPath);
  const cert = getCertificates(certFile);
  const { name, privateKey: key } = keyPath === undefined ? certFile : readPemFile("--key", keyPath);
  if (key === undefined) {
    const advice = keyPath === undefined ? "Pass the key with --key." : "Convert other formats with openssl pkey.";
    throw new UsageError(`${name} contains no PEM private key. ${advice}`);
  }
  const passphrase = key.includes("ENCRYPTED") ? getPassphrase(name) : undefined;
  if (!new X509Certificate(cert).checkPrivateKey(parsePrivateKey(name, key, passphrase))) {
    throw new UsageError(`The private key in ${name} does not match the first certificate in ${certFile.name}.`);
  }
  return { cert, key, passphrase };
}

function readPemFile(flag: string, path: string): PemFile {
  const name = `${flag} ${path}`;
  let text: string;
  try {
    // PEM is ASCII, and the text around its blocks may have any encoding. OpenSSL rejects CR as a line terminator.
    text = readFileSync(path, "latin1").replaceAll(/\r\n?/g, "\n");
  } catch (error) {
    throw new UsageError(`Cannot read ${name}: ${describeFileError(error)}`);
  }
  const findBlocks = (labelSuffix: string): string[] =>
    [...text.matchAll(PEM_BLOCK)].filter(([, label]) => label?.endsWith(labelSuffix)).map(([block]) => `${block}\n`);
  return { name, certificates: findBlocks("CERTIFICATE"), privateKey: findBlocks("PRIVATE KEY")[0] };
}

function getCertificates({ name, certificates }: PemFile): string {
  if (certificates.length === 0) {
    const expected = 'Expected ASCII text with "-----BEGIN CERTIFICATE-----"';
    throw new UsageError(`${name} contains no PEM certificate. ${expected}. Convert DER or PKCS #12 with openssl.`);
  }
  for (const [index, certificate] of certificates.entries()) {
    try {
      new X509Certificate(certificate);
    } catch {
      throw new UsageError(`Certificate ${index + 1} in ${name} is not valid PEM. It may be truncated or reformatted.`);
    }
  }
  return certificates.join("");
}

function getPassphrase(fileName: string): string {
  const passphrase = getVariable(PASSPHRASE_VARIABLE);
  if (passphrase) return passphrase;
  throw new UsageError(`The private key in ${fileName} is encrypted. Set ${PASSPHRASE_VARIABLE} to its passphrase.`);
}

function parsePrivateKey(fileName: string, key: string, passphrase: string | undefined): KeyObject {
  try {
    return createPrivateKey({ key, passphrase });
  } catch {
    const cause = passphrase ? `cannot be decrypted with ${PASSPHRASE_VARIABLE}` : "is not a valid PEM key for TLS";
    throw new UsageError(`The private key in ${fileName} ${cause}.`);
  }
}
