// Restricts the addresses that a server's metadata can refer to (SSRF). The server's own scope comes from the
// configured URL and never from DNS, because the server's owner could point a DNS name at a local address.
import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { BlockList, isIP, type LookupFunction } from "node:net";
import { createAuthError } from "./login.ts";

const ADDRESS_SCOPES = Object.entries({
  loopback: createBlockList("127.0.0.0/8", "0.0.0.0/8", "::/127"),
  "link-local": createBlockList("169.254.0.0/16", "fe80::/10"),
  private: createBlockList("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", "fec0::/10"),
});

function createBlockList(...ranges: string[]): BlockList {
  const list = new BlockList();
  for (const range of ranges) {
    const [address = "", prefixLength] = range.split("/");
    const isIpv6 = isIP(address) === 6;
    list.addSubnet(address, Number(prefixLength), isIpv6 ? "ipv6" : "ipv4");
    // The same IPv4 range behind a NAT64 gateway (RFC 6052).
    if (!isIpv6) list.addSubnet(`64:ff9b::${address}`, 96 + Number(prefixLength), "ipv6");
  }
  return list;
}

/** `host` is an IP address or the hostname of a URL. Every name except localhost is "public". */
function getAddressScope(host: string): string {
  if (/(^|\.)localhost\.?$/.test(host)) return "loopback";
  const address = stripBrackets(host);
  const family = isIP(address) === 6 ? "ipv6" : "ipv4";
  return ADDRESS_SCOPES.find(([, list]) => list.check(address, family))?.[0] ?? "public";
}

/** Removes the brackets around an IPv6 address in a URL. */
const stripBrackets = (host: string): string => host.replace(/^\[|\]$/g, "");
export const resolveHost = (host: string) => lookup(stripBrackets(host), { all: true });

export interface NetworkPolicy {
  /** The URL that the user configured. */
  server: URL;
  allowPrivateNetwork?: boolean;
}

/** Throws if `policy` forbids the scheme or the literal host of `url`. It does not resolve the host. */
export function checkUrl(policy: NetworkPolicy, url: URL): void {
  if (url.protocol !== "https:" && !(url.protocol === "http:" && getAddressScope(url.hostname) === "loopback")) {
    const advice = "Serve it over https, or send a token in an Authorization header.";
    throw createAuthError(`Cannot use ${url.protocol}//${url.host}: OAuth needs https, except on loopback. ${advice}`);
  }
  checkAddress(policy, url.hostname, url.hostname);
}

/** Throws if `policy` forbids a connection to `host`, which resolved to `address`. */
export function checkAddress({ server, allowPrivateNetwork }: NetworkPolicy, host: string, address: string): void {
  const scope = getAddressScope(address);
  const serverScope = getAddressScope(server.hostname);
  if (scope === "public" || scope === serverScope || host === server.hostname) return;
  if (scope === "private" && (serverScope === "loopback" || allowPrivateNetwork)) return;
  const destination = host === address ? host : `${host} (${address})`;
  let message = `The OAuth metadata of ${server.host} refers to ${destination}, which is a ${scope} address.`;
  if (scope === "private") message += " If you trust it, log in with --allow-private-network (allowPrivateNetwork).";
  throw createAuthError(message);
}

/** Checks the addresses that a socket is about to use, which prevents DNS rebinding after an earlier check. */
export function createGuardedLookup(policy: NetworkPolicy, resolve = resolveHost): LookupFunction {
  return async (host, { all }, callback) => {
    let addresses: LookupAddress[];
    try {
      addresses = await resolve(host);
      for (const { address } of addresses) checkAddress(policy, host, address);
    } catch (error) {
      return callback(error as Error, []);
    }
    callback(null, all ? addresses : (addresses[0]?.address ?? ""), addresses[0]?.family);
  };
}
