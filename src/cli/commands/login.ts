import { resolve } from "node:path";
import { type Command, Option } from "commander";
import type { LoginSettings, MachineGrant, OAuthClient } from "../../auth/login.ts";
import { logIn } from "../../auth/login-commands.ts";
import type { Browser } from "../../auth/options.ts";
import { pickSettings } from "../../auth/settings.ts";
import { getVariable } from "../../config/variables.ts";
import { normalizeConfiguredHeaders } from "../../net/configured-headers.ts";
import { UsageError } from "../../util/errors.ts";
import { escapeToLine } from "../../util/text.ts";
import { createTerminalLogin } from "../auth.ts";
import { canPrompt } from "../dialog.ts";
import { CliError, EXIT } from "../exit.ts";
import { addLoginFlags, type LoginFlags, withLoginContext } from "../login-context.ts";
import { addExamples, collectValues, parseDuration } from "../options.ts";
import { printWarning, writeStderr } from "../terminal.ts";

interface Flags extends LoginFlags, Omit<LoginSettings, "client" | "grant" | "omitResource" | "authParams"> {
  browser: boolean;
  wait?: number;
  resource: boolean;
  authParam?: string[];
  clientId?: string;
  clientSecretFile?: string;
  privateKey?: string;
  keyId?: string;
  keyAlgorithm?: string;
  clientIssuer?: string;
  clientCredentials?: boolean;
  assertionFile?: string;
  idTokenFile?: string;
  idpIssuer?: string;
  idpClientId?: string;
}

export function registerCommand(program: Command): void {
  const command = program
    .command("login")
    .description("Log in to a server with OAuth. Later commands use the login, renew it, and remember these flags.");
  addLoginFlags(command)
    .option("--no-browser", "print the URL and wait, with or without a terminal")
    .option("--wait <seconds>", "how long to wait for the approval (default: 300)", parseDuration)
    .option("--scope <scopes>", "request these scopes, separated by spaces, instead of those the server suggests")
    .option("--issuer <url>", "expect this issuer in the authorization server's metadata")
    .option("--auth-server-metadata-url <url>", "use the authorization server that this metadata describes")
    .option("--dpop", "request tokens that are bound to a key, even if the server does not require it")
    .option("--allow-private-network", "allow the server's metadata to refer to hosts on a private network")
    .option("--redirect-uri <url>", "a fixed redirect URI, such as http://localhost:3000/callback")
    .optionsGroup("For an authorization server that departs from the specification:")
    .option("--assume-pkce", "use PKCE even if the metadata omits code_challenge_methods_supported")
    .option("--no-resource", "send no resource parameter")
    .option("--auth-param <name=value>", "add a parameter, such as access_type=offline (repeatable)", collectValues)
    .optionsGroup("A preregistered client:")
    .option("--client-id <id>", "the client id")
    .option("--client-secret-file <file>", "the client secret (or set ERAWIRE_CLIENT_SECRET)")
    .option("--private-key <file>", "the client's PEM key, for private_key_jwt")
    .option("--key-id <kid>", "the id of the private key")
    .option("--key-algorithm <alg>", "such as PS256 (default: one that the authorization server lists)")
    .option("--client-issuer <url>", "the only authorization server that may receive its credentials")
    .option("--client-metadata-url <url>", "a Client ID Metadata Document, instead of an id")
    .optionsGroup("Machine grants, with --client-id and no browser:")
    .addOption(new Option("--client-credentials", "use the client credentials grant").conflicts("idTokenFile"))
    .addOption(
      new Option("--assertion-file <file>", "a JWT to exchange").conflicts(["clientCredentials", "idTokenFile"]),
    )
    .option("--id-token-file <file>", "an ID token to exchange at the enterprise identity provider")
    .option("--idp-issuer <url>", "the issuer URL of the identity provider")
    .option("--idp-client-id <id>", "the client id at the identity provider (secret: ERAWIRE_IDP_CLIENT_SECRET)")
    .action(runLogin);
  addExamples(
    command,
    "erawire login -s https://mcp.example.com/mcp",
    "erawire login -s https://mcp.example.com/mcp --client-credentials --client-id ci --private-key key.pem",
  );
}

function runLogin(flags: Flags): Promise<void> {
  const grant = parseGrantFlags(flags);
  // Commander sets `resource` to true by default, which must not override a stored `omitResource`.
  const omitResource = flags.resource ? undefined : true;
  const settings = pickSettings({ ...flags, grant, omitResource, authParams: parseAuthParams(flags.authParam) });
  return withLoginContext(flags, async (name, url, context) => {
    if (normalizeConfiguredHeaders(context.headers).authorization) {
      throw new UsageError(`${name} has an Authorization header, which overrides any login. Remove it first.`);
    }
    const client = parseClientFlags(flags, context.defaults?.client, grant);
    const login = await logIn(url, { ...context, ...settings, client, browser: createBrowser(flags) });
    const scopes = login.scopes.length > 0 ? `, requesting ${login.scopes.join(" ")}` : "";
    writeStderr(escapeToLine(`Logged in to ${name} through ${login.authority.metadata.issuer}${scopes}.`));
    if (!login.grant && login.tokens?.renewAt && !login.tokens.refresh) {
      const advice = "Some servers issue one only for a parameter, such as --auth-param access_type=offline.";
      printWarning(`No refresh token was issued, so the login expires with its access token. ${advice}`);
    }
  });
}

function parseAuthParams(assignments: string[] | undefined): Record<string, string> | undefined {
  const entries = assignments?.map((assignment) => {
    const [, name, value] = /^([^=\s]+)=(.*)$/s.exec(assignment) ?? [];
    if (name === undefined) throw new UsageError("Invalid --auth-param value. Use --auth-param NAME=VALUE.");
    return [name, value];
  });
  return entries && Object.fromEntries(entries);
}

function createBrowser({ browser: launch, wait }: Flags): Browser {
  // BROWSER or --no-browser indicates that a user is present.
  if (canPrompt() || !launch || process.env.BROWSER) return createTerminalLogin({ launch, timeoutMs: wait });
  return () => {
    const advice = "Run this command in a terminal, or add --no-browser to print the login URL and wait.";
    throw new CliError(`erawire login is interactive, but there is no terminal. ${advice}`, EXIT.authorization);
  };
}

/** Without --client-id, the other client flags and `grant` apply to `entryClient`, which is from the config entry. */
function parseClientFlags(flags: Flags, entryClient?: OAuthClient, grant?: MachineGrant): OAuthClient | undefined {
  const { clientId, clientSecretFile, privateKey, keyId, keyAlgorithm: algorithm, clientIssuer: issuer } = flags;
  const hasClientFlags = Boolean(clientSecretFile || privateKey || keyId || algorithm || issuer);
  const id = clientId ?? (hasClientFlags || grant ? entryClient?.id : undefined);
  if (id === undefined) {
    if (hasClientFlags) throw new UsageError("Client flags require --client-id.");
    return undefined;
  }
  if (privateKey) return { id, issuer, privateKey: toFileSecret(privateKey), keyId, algorithm };
  if (clientSecretFile) return { id, issuer, secret: toFileSecret(clientSecretFile) };
  // The variable may hold the secret of another client, so a config file alone cannot cause it to be sent.
  const variableSecret = clientId && getVariable("ERAWIRE_CLIENT_SECRET");
  return { id, issuer, secret: variableSecret || (id === entryClient?.id ? entryClient.secret : undefined) };
}

function parseGrantFlags(flags: Flags): MachineGrant | undefined {
  const { idTokenFile, idpIssuer, idpClientId } = flags;
  if (flags.clientCredentials) return { type: "client_credentials" };
  if (flags.assertionFile) return { type: "jwt_bearer", assertion: toFileSecret(flags.assertionFile) };
  if (idTokenFile && idpIssuer && idpClientId) {
    const client = { id: idpClientId, secret: getVariable("ERAWIRE_IDP_CLIENT_SECRET") };
    return { type: "enterprise", issuer: idpIssuer, client, idToken: toFileSecret(idTokenFile) };
  }
  if (idTokenFile || idpIssuer || idpClientId) {
    throw new UsageError("--id-token-file, --idp-issuer and --idp-client-id must be used together. Pass all three.");
  }
  return undefined;
}

/** The path is made absolute, because later commands read the file from any working directory. */
const toFileSecret = (path: string): { file: string } => ({ file: resolve(path) });
