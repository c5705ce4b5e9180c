import {
  CACHE_HINTS,
  createLegacyHttpTrace,
  createMessage,
  createModernHttpTrace,
  createModernTrace,
  HttpTraceBuilder,
  LEGACY,
  MODERN,
  OLDEST,
  TASKS,
  URL,
} from "../trace-builder.ts";

const ISSUER = "https://auth.example/tenant";
const RESOURCE_METADATA = "https://mcp.example/metadata";
const SERVER_METADATA = "https://auth.example/.well-known/oauth-authorization-server/tenant";
const CALLBACK = "http://127.0.0.1:1234/callback";

const PING = createMessage({ id: 7, method: "ping" });
const createHeaderToolList = (type = "string") => ({
  tools: [{ name: "t", inputSchema: { type: "object", properties: { region: { type, "x-mcp-header": "Region" } } } }],
  ...CACHE_HINTS,
});
const callTool = (region, header) =>
  createModernHttpTrace()
    .call("tools/list", {}, createHeaderToolList())
    .request("tools/call", { name: "t", arguments: { region } }, { "mcp-param-region": header });
/** A call whose stream the server closes after one event. */
const interruptStream = () =>
  createLegacyHttpTrace()
    .request("tools/call", { name: "t" })
    .openStream()
    .sendBody("id: e1\nretry: 500\ndata:\n\n")
    .end();
const expireSession = () => createLegacyHttpTrace().request("ping").sendStatus(404).end();

/** An HTTP+SSE connection up to its first message. */
export function createSseTrace(path) {
  const builder = new HttpTraceBuilder(OLDEST)
    .get()
    .openStream()
    .sendBody("event: endpoint\ndata: /messages?session=1\n\n");
  const [method, params] = builder.getHandshake();
  return builder.fetch("POST", `https://mcp.example${path}`, {}, builder.createRequest(method, params));
}

/** A complete OAuth login. Each option overrides one part of it. */
export function createLoginTrace({
  revision = MODERN,
  resourceMetadata,
  serverMetadata,
  metadata,
  registration,
  token,
  headers,
  url,
  beforeToken,
} = {}) {
  const builder = new HttpTraceBuilder(revision);
  const fetchOAuth = (method, url, body) => builder.fetch(method, url, {}, body, "oauth");
  const [method, params] = builder.getHandshake();
  const endpoints = { token_endpoint: `${ISSUER}/token`, registration_endpoint: `${ISSUER}/register` };
  const document = { issuer: ISSUER, ...endpoints, code_challenge_methods_supported: ["S256"], ...metadata };
  const form = {
    grant_type: "authorization_code",
    client_id: "c1",
    code_verifier: "v",
    resource: URL,
    redirect_uri: CALLBACK,
    ...token,
  };

  builder
    .request(method, params)
    .sendStatus(401, { "www-authenticate": `Bearer resource_metadata="${RESOURCE_METADATA}"` })
    .end();
  fetchOAuth("GET", resourceMetadata ?? RESOURCE_METADATA).sendJson({ resource: URL, authorization_servers: [ISSUER] });
  fetchOAuth("GET", serverMetadata ?? SERVER_METADATA).sendJson({ ...document });
  fetchOAuth("POST", endpoints.registration_endpoint, {
    redirect_uris: [CALLBACK],
    application_type: "native",
    ...registration,
  }).sendJson({ client_id: "c1" }, 201);
  beforeToken?.(fetchOAuth, document);
  fetchOAuth("POST", document.token_endpoint, String(new URLSearchParams(JSON.parse(JSON.stringify(form))))).sendJson({
    access_token: "t1",
  });
  builder.headers = headers ?? { authorization: "Bearer t1" };
  builder.url = url ?? URL;
  builder.lastId = 0;
  return builder.open();
}

export const HTTP = {
  "http-post": (isViolating) => createLegacyHttpTrace().post(PING, {}, isViolating ? "PUT" : "POST"),
  "http-accept": (isViolating) =>
    createLegacyHttpTrace().post(PING, {
      accept: isViolating ? "application/json" : "Text/Event-Stream;q=0.9,application/json",
    }),
  "http-body": (isViolating, party) =>
    party === "client"
      ? createLegacyHttpTrace().post(isViolating ? "ping" : PING)
      : createLegacyHttpTrace()
          .post(PING)
          .sendJson(isViolating ? { ok: true } : createMessage({ id: 7, result: {} })),
  "http-response-type": (isViolating) =>
    createLegacyHttpTrace()
      .post(PING)
      .sendStatus(200, { "content-type": isViolating ? "text/plain" : "application/json; charset=utf-8" }),
  "http-accepted": (isViolating) =>
    createLegacyHttpTrace()
      .post(createMessage({ method: "notifications/own" }))
      .sendStatus(isViolating ? 204 : 202),
  "http-error-status": (isViolating) =>
    createModernHttpTrace()
      .request("own/method")
      .sendError(isViolating ? 200 : 404, -32601),
  "reissue-new-id": (isViolating) =>
    createModernHttpTrace()
      .request("tools/list")
      .openStream()
      .end("network")
      .request("tools/list", {}, {}, isViolating ? 2 : 3),
  "no-session-headers": (isViolating) =>
    createModernHttpTrace().request("tools/list", {}, isViolating && { "mcp-session-id": "s1" }),
  "no-get-or-delete": (isViolating) =>
    isViolating ? createModernHttpTrace().get({ "mcp-protocol-version": MODERN }) : createModernHttpTrace(),
  "get-accept": (isViolating) => createLegacyHttpTrace().get(isViolating && { accept: "application/json" }),
  "get-response": (isViolating) =>
    createLegacyHttpTrace()
      .get()
      .sendStatus(isViolating ? 200 : 405, { "content-type": "text/html" }),
  "get-no-responses": (isViolating) =>
    createLegacyHttpTrace()
      .post(PING)
      .openStream()
      .get()
      .openStream()
      .sendEvent(isViolating ? createMessage({ id: 7, result: {} }) : PING),
  "sse-endpoint-used": (isViolating) => createSseTrace(isViolating ? "/messages" : "/messages?session=1"),

  "session-id-echoed": (isViolating) =>
    createLegacyHttpTrace().post(PING, isViolating && { "mcp-session-id": undefined }),
  "session-id-ascii": (isViolating) => new HttpTraceBuilder(LEGACY).open(isViolating ? "s 1" : "s1"),
  "session-restarted": (isViolating) =>
    isViolating ? expireSession().request("ping").sendStatus(404).end() : expireSession().open("s2"),
  "initialize-without-session": (isViolating) => {
    const builder = expireSession();
    const [method, params] = builder.getHandshake();
    return builder.request(method, params, { "mcp-session-id": isViolating ? "s1" : undefined });
  },
  "version-header": (isViolating) =>
    createLegacyHttpTrace().post(PING, isViolating && { "mcp-protocol-version": undefined }),
  "version-header-negotiated": (isViolating) =>
    createLegacyHttpTrace("2025-06-18").post(PING, isViolating && { "mcp-protocol-version": LEGACY }),
  "event-id-unique": (isViolating) =>
    interruptStream()
      .get()
      .openStream()
      .sendEvent(undefined, isViolating ? "e1" : "e2"),
  "resume-with-get": (isViolating) =>
    isViolating
      ? interruptStream().post(PING, { "last-event-id": "e1" })
      : interruptStream().wait(500).get({ "last-event-id": "e1" }),
  "resume-known-event": (isViolating) =>
    interruptStream()
      .wait(500)
      .get({ "last-event-id": isViolating ? "1" : "e1" }),
  "resume-waits": (isViolating) =>
    interruptStream()
      .wait(isViolating ? 100 : 499)
      .get({ "last-event-id": "e1" }),
  "stream-resumed": (isViolating) =>
    (isViolating ? interruptStream() : interruptStream().wait(500).get({ "last-event-id": "e1" }))
      .wait(6_000)
      .call("ping"),
  "cancel-explicitly": (isViolating) => {
    const builder = createLegacyHttpTrace().request("tools/call", { name: "t" }).openStream().end("client");
    return (isViolating ? builder : builder.notify("notifications/cancelled", { requestId: 2 }))
      .wait(3_000)
      .call("ping");
  },

  "header-protocol-version": (isViolating) =>
    createModernHttpTrace().request("tools/list", {}, isViolating && { "mcp-protocol-version": LEGACY }),
  "header-method": (isViolating) =>
    createModernHttpTrace().request("tools/list", {}, isViolating && { "mcp-method": undefined }),
  "header-name": (isViolating) =>
    createModernHttpTrace().request("resources/read", { uri: "a:b" }, isViolating && { "mcp-name": "a:c" }),
  "header-params": (isViolating) => callTool("west", isViolating ? undefined : "west"),
  "header-params-omitted": (isViolating) => callTool(null, isViolating ? "null" : undefined),
  "header-encoding": (isViolating) => callTool("Köln", isViolating ? "K%C3%B6ln" : "=?base64?S8O2bG4=?="),
  "header-mismatch-relists": (isViolating) => {
    const builder = createModernHttpTrace()
      .request("tools/call", { name: "t" })
      .sendError(400, -32020, undefined, "Mcp-Param-Region is missing");
    return builder.wait(3_000).request(isViolating ? "prompts/list" : "tools/list");
  },
  "headers-validated": (isViolating) => {
    const builder = createModernHttpTrace().request("tools/list", {}, { "mcp-method": "prompts/list" });
    return isViolating ? builder.sendResult({ tools: [], ...CACHE_HINTS }) : builder.sendError(400, -32020);
  },
  "header-annotations": (isViolating) =>
    createModernTrace().call("tools/list", {}, createHeaderToolList(isViolating ? "number" : "integer")),
  "task-name-header": (isViolating) =>
    createModernHttpTrace().request("tasks/get", { taskId: "t1" }, isViolating && { "mcp-name": TASKS }),

  "auth-bearer-header": (isViolating) => createLoginTrace(isViolating ? { headers: { authorization: "t1" } } : {}),
  "auth-token-not-in-url": (isViolating) => createLoginTrace(isViolating ? { headers: {}, url: `${URL}?key=t1` } : {}),
  "auth-every-request": (isViolating) =>
    createLoginTrace({ revision: LEGACY }).get(isViolating && { authorization: undefined }),
  "auth-challenge-followed": (isViolating) =>
    createLoginTrace(
      isViolating ? { resourceMetadata: "https://mcp.example/.well-known/oauth-protected-resource" } : {},
    ),
  "auth-discovery-order": (isViolating) =>
    createLoginTrace(isViolating ? { serverMetadata: `${ISSUER}/.well-known/openid-configuration` } : {}),
  "auth-issuer": (isViolating) =>
    createLoginTrace(isViolating ? { metadata: { issuer: "https://honest.example" } } : {}),
  "auth-redirect-uri": (isViolating) =>
    createLoginTrace({ registration: { redirect_uris: [`${isViolating ? "http" : "https"}://app.example/back`] } }),
  "auth-application-type": (isViolating) =>
    createLoginTrace(isViolating ? { registration: { application_type: undefined } } : {}),
  "auth-client-id-url": (isViolating) =>
    createLoginTrace({
      metadata: { client_id_metadata_document_supported: true },
      token: { client_id: `https://app.example${isViolating ? "" : "/client.json"}` },
    }),
  "auth-credentials-per-issuer": (isViolating) => {
    const changeIssuer = (fetchOAuth, document) => {
      Object.assign(document, { issuer: "https://new.example", token_endpoint: "https://new.example/token" });
      fetchOAuth("GET", "https://new.example/.well-known/oauth-authorization-server").sendJson({ ...document });
    };
    return createLoginTrace(isViolating ? { beforeToken: changeIssuer } : {});
  },
  "auth-https": (isViolating) =>
    createLoginTrace(isViolating ? { metadata: { token_endpoint: "http://auth.example/token" } } : {}),
  "auth-pkce": (isViolating) => createLoginTrace(isViolating ? { token: { code_verifier: undefined } } : {}),
  "auth-pkce-supported": (isViolating) =>
    createLoginTrace(isViolating ? { metadata: { code_challenge_methods_supported: undefined } } : {}),
  "auth-resource": (isViolating) => createLoginTrace(isViolating ? { token: { resource: undefined } } : {}),
  "auth-resource-canonical": (isViolating) =>
    createLoginTrace(isViolating ? { token: { resource: "mcp.example" } } : {}),
  "auth-challenge-metadata": (isViolating) =>
    createLoginTrace({ revision: "2025-06-18" })
      .post(PING)
      .sendStatus(401, {
        "www-authenticate": isViolating ? "Bearer" : `Bearer resource_metadata="${RESOURCE_METADATA}"`,
      }),
};
