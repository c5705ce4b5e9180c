import { describe, expect, test, vi } from "vitest";
import { RpcError } from "../../src/index.ts";
import { captureRejection, getResultText, openClient, startHttpServer } from "../support/scripted.ts";

const writeCall = { name: "write" };
const formRequest = {
  method: "elicitation/create",
  params: {
    message: "Who?",
    requestedSchema: {
      type: "object",
      properties: {
        email: { type: "string", format: "email" },
        size: { type: "string", enum: ["S", "L"], default: "L" },
      },
      required: ["email"],
    },
  },
};
const createUrlRequest = (url) => ({
  method: "elicitation/create",
  params: { mode: "url", message: "Go", url, elicitationId: "e" },
});
const samplingRequest = { method: "sampling/createMessage", params: { messages: [], maxTokens: 1 } };
const createAcceptHandler = (content) => () => ({ action: "accept", content });

/** Starts a server whose tool sends `request` by the mechanism of `era`, and returns the client's response as text. */
function startInputServer(era, request) {
  if (era === "modern") {
    const handleCall = ({ inputResponses }, io) =>
      inputResponses
        ? io.text(JSON.stringify(inputResponses.q))
        : { resultType: "input_required", inputRequests: { q: request } };
    return startHttpServer(era, { "tools/call": handleCall });
  }
  return startHttpServer(era, {
    "tools/call": (_, io) => {
      io.stream();
      io.state.call = io;
      io.send({ id: 0, ...request });
    },
    response: (_, { message, state: { call } }) =>
      call.send({ id: call.id, result: call.text(JSON.stringify(message.result ?? message.error)) }),
  });
}

describe.each(["legacy", "modern"])("in the %s era", (era) => {
  const getInputResponse = async (request, options, callOptions = {}) => {
    const { client } = await openClient(startInputServer(era, request), options);
    return client.callTool(writeCall, callOptions).then(
      (result) => JSON.parse(getResultText(result)),
      (error) => error,
    );
  };

  test("a form response includes defaults, and time in onElicit does not count toward timeoutMs", async () => {
    const onElicit = async ({ mode }) => {
      await new Promise((resolve) => setTimeout(resolve, 900));
      return { action: "accept", content: { email: `${mode}@example.com` } };
    };
    expect(await getInputResponse(formRequest, { onElicit }, { timeoutMs: 800 })).toEqual({
      action: "accept",
      content: { email: "form@example.com", size: "L" },
    });
  });

  test.each([[{ email: "nobody" }], [{ email: "a@example.com", size: "XL" }], [{}]])(
    "the invalid form content %j is not sent",
    async (content) => {
      expect((await getInputResponse(formRequest, { onElicit: createAcceptHandler(content) })).code).toBe(
        era === "modern" ? "handler_failed" : -32603,
      );
    },
  );

  test("a declined form and an accepted URL are sent without content", async () => {
    expect(
      await getInputResponse(formRequest, { onElicit: () => ({ action: "decline", content: { email: "x" } }) }),
    ).toEqual({
      action: "decline",
    });
    expect(
      await getInputResponse(createUrlRequest("https://example.com"), { onElicit: createAcceptHandler({ a: 1 }) }),
    ).toEqual({ action: "accept" });
  });

  test("onElicit is not called for a URL that is not http or https", async () => {
    const onElicit = vi.fn();
    expect((await getInputResponse(createUrlRequest("file:///etc/passwd"), { onElicit })).message).toMatch(
      /http or https/,
    );
    expect(onElicit).not.toHaveBeenCalled();
  });

  test("sampling and roots requests are handled, and a request without a handler is rejected", async () => {
    const content = { type: "text", text: "hi" };
    expect(
      await getInputResponse(samplingRequest, {
        onSample: () => ({ role: "assistant", model: "m", content: [content] }),
      }),
    ).toMatchObject({ content });
    expect(await getInputResponse({ method: "roots/list" }, { roots: [{ uri: "file:///a" }] })).toEqual({
      roots: [{ uri: "file:///a" }],
    });
    expect((await getInputResponse(samplingRequest, {})).message).toMatch(/no handler/);
  });

  test("only capabilities that have a handler are declared", async () => {
    const { getSentMessages } = await openClient(startHttpServer(era), {
      onSample: () => {},
      capabilities: { elicitation: { form: {} } },
    });
    const { capabilities, _meta } = getSentMessages(era === "modern" ? "server/discover" : "initialize")[0].params;
    const { extensions: _, ...declaredCapabilities } =
      capabilities ?? _meta["io.modelcontextprotocol/clientCapabilities"];
    expect(declaredCapabilities).toEqual({ sampling: {} });
  });

  test("close() during onElicit rejects the call and aborts the handler's signal", async () => {
    let handlerSignal: AbortSignal | undefined;
    const onElicit = (_, { signal }) => {
      handlerSignal = signal;
      void client.close();
      return new Promise(() => {});
    };
    const { client } = await openClient(startInputServer(era, formRequest), { onElicit });
    expect([(await captureRejection(client.callTool(writeCall))).code, handlerSignal?.aborted]).toEqual([
      "closed",
      true,
    ]);
  });
});

test("a legacy server receives a handler's RpcError, but no details of any other error", async () => {
  for (const [thrown, code] of [
    [new RpcError(-1, "User rejected"), -1],
    [new Error("/home/me/secret"), -32603],
  ]) {
    const { client } = await openClient(startInputServer("legacy", samplingRequest), {
      onSample: () => Promise.reject(thrown),
    });
    const text = getResultText(await client.callTool(writeCall));
    expect(JSON.parse(text).code).toBe(code);
    expect(text).not.toContain("secret");
  }
});

test("a legacy request that fails with -32042 is retried only after the user accepts the URL", async () => {
  const requireUrlTwice = (_, io) =>
    io.countCall() < 3
      ? io.fail(-32042, "Visit", { elicitations: [createUrlRequest("https://example.com").params] })
      : io.plain();
  const actions = ["decline", "accept"];
  const { client } = await openClient(startHttpServer("legacy", { "tools/call": requireUrlTwice }), {
    onElicit: () => ({ action: actions.shift() }),
  });
  expect((await captureRejection(client.callTool(writeCall))).rpc.code).toBe(-32042);
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
});

test("each input round echoes the latest requestState under a new id, up to maxInputRounds", async () => {
  const states = ["é {", undefined, ""];
  const requireInput = (_, io) => ({
    resultType: "input_required",
    inputRequests: {},
    requestState: states[io.countCall() - 1],
  });
  const { client, getSentMessages } = await openClient(startHttpServer("modern", { "prompts/get": requireInput }), {
    limits: { maxInputRounds: 3 },
    prefetchTools: false,
  });
  expect((await captureRejection(client.getPrompt({ name: "p" }))).limit).toBe("maxInputRounds");
  expect(getSentMessages("prompts/get").map(({ id, params }) => [id, params.requestState])).toEqual([
    [2, undefined],
    [3, "é {"],
    [4, undefined],
    [5, ""],
  ]);
});

test("a form response omits fields that are not in requestedSchema", async () => {
  const { client } = await openClient(startInputServer("modern", formRequest), {
    onElicit: createAcceptHandler({ email: "a@example.com", password: "p" }),
  });
  expect(JSON.parse(getResultText(await client.callTool(writeCall))).content).toEqual({
    email: "a@example.com",
    size: "L",
  });
});

test("cancelling a legacy call aborts the elicitation that arrived on its stream", async () => {
  const abortController = new AbortController();
  let handlerSignal: AbortSignal | undefined;
  const onElicit = (_, { signal }) => {
    handlerSignal = signal;
    abortController.abort();
    return new Promise(() => {});
  };
  const { client } = await openClient(startInputServer("legacy", formRequest), { onElicit });
  await captureRejection(client.callTool(writeCall, { signal: abortController.signal }));
  expect(handlerSignal?.aborted).toBe(true);
});

test("input_required without inputRequests or requestState is not retried", async () => {
  const { client, getSentMessages } = await openClient(
    startHttpServer("modern", { "tools/call": () => ({ resultType: "input_required" }) }),
  );
  expect([(await captureRejection(client.callTool(writeCall))).code, getSentMessages("tools/call").length]).toEqual([
    "invalid_response",
    1,
  ]);
});

test("a null default is omitted from a form response, even for a field named data", async () => {
  const requestedSchema = { type: "object", properties: { data: { type: "string", default: null } } };
  const inputRequests = { q: { method: "elicitation/create", params: { message: "?", requestedSchema } } };
  const handleCall = ({ inputResponses }, io) =>
    inputResponses
      ? io.text(JSON.stringify(inputResponses.q.content))
      : { resultType: "input_required", inputRequests };
  const { client } = await openClient(startHttpServer("modern", { "tools/call": handleCall }), {
    onElicit: () => ({ action: "accept" }),
  });
  expect(getResultText(await client.callTool({ name: "write" }))).toBe("{}");
});
