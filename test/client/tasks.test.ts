import { describe, expect, test } from "vitest";
import { captureRejection, getResultText, openClient, startHttpServer } from "../support/scripted.ts";

const slowCall = { name: "slow" };
const tools = [{ ...slowCall, inputSchema: { type: "object" }, execution: { taskSupport: "required" } }];

/** Starts a server whose tasks/get returns each of `statuses` in order, and then repeats the last. */
function startTaskServer(era, statuses) {
  const createTask = (status) => ({ taskId: "t1", status, [era === "modern" ? "pollIntervalMs" : "pollInterval"]: 10 });
  const error = { code: -32603, message: "It broke" };
  return startHttpServer(era, {
    "tools/list": () => ({ tools }),
    "tools/call": (params) =>
      era === "modern"
        ? { resultType: "task", ...createTask("working") }
        : params.task && { task: createTask("working") },
    "tasks/get": (_, io) => {
      const status = statuses[io.countCall() - 1] ?? statuses.at(-1);
      if (status === "lost") return void io.res.destroy();
      if (status === -32603 || status === -32602) return io.fail(status, "No");
      if (typeof status === "number") return io.status(status);
      const details = {
        completed: { result: io.text("finished") },
        failed: { error },
        input_required: { inputRequests: { q: { method: "roots/list" } } },
      };
      return { ...createTask(status), ...(era === "modern" && details[status]) };
    },
    "tasks/result": (_, io) =>
      statuses.at(-1) === "failed" ? io.fail(error.code, error.message) : io.text("finished"),
  });
}

describe.each(["legacy", "modern"])("a %s task", (era) => {
  test("is polled until it completes, despite a lost response", async () => {
    const { client, getSentMessages } = await openClient(startTaskServer(era, ["working", "lost", "completed"]));
    const observedStatuses = [];
    expect(
      getResultText(await client.callTool(slowCall, { onTask: (task) => observedStatuses.push(task.status) })),
    ).toBe("finished");
    expect([observedStatuses, getSentMessages("tools/call").length]).toEqual([["working", "working", "completed"], 1]);
  });

  test("can be resumed by another client", async () => {
    const server = await startTaskServer(era, ["completed"]);
    const { task } = await (await openClient(server)).client.startTask(slowCall);
    expect(task).toMatchObject({ taskId: "t1", pollIntervalMs: 10 });
    expect(getResultText(await (await openClient(server)).client.waitForTask(JSON.parse(JSON.stringify(task))))).toBe(
      "finished",
    );
  });

  test.each([
    ["failed", "rpc_error"],
    ["cancelled", "task_cancelled"],
    ["unknown", "invalid_response"],
  ])("with status %s rejects with %s", async (status, code) => {
    const { client } = await openClient(startTaskServer(era, [status]));
    expect((await captureRejection(client.callTool(slowCall))).code).toBe(code);
  });

  test("is cancelled with tasks/cancel when its call is aborted", async () => {
    const { client, getSentMessages } = await openClient(startTaskServer(era, ["working"]));
    const abortController = new AbortController();
    expect(
      (
        await captureRejection(
          client.callTool(slowCall, { signal: abortController.signal, onTask: () => abortController.abort() }),
        )
      ).code,
    ).toBe("aborted");
    expect([getSentMessages("tasks/cancel").length, getSentMessages("notifications/cancelled").length]).toEqual([1, 0]);
  });
});

test("a task's input request gets one response, even if several polls list it", async () => {
  const { client, getSentMessages } = await openClient(
    startTaskServer("modern", ["input_required", "input_required", "completed"]),
    {
      roots: [],
    },
  );
  await client.callTool(slowCall);
  expect(
    getSentMessages("tasks/update").map(({ params, headers }) => [params.inputResponses, headers["mcp-name"]]),
  ).toEqual([[{ q: { roots: [] } }, "t1"]]);
});

test.each(["legacy", "modern"])(
  "an unreachable %s task rejects with outcome_unknown and a handle that can be resumed",
  async (era) => {
    const statuses = ["lost"];
    const { client, getSentMessages } = await openClient(startTaskServer(era, statuses));
    const error = await captureRejection(client.callTool(slowCall, { timeoutMs: 700 }));
    expect(error).toMatchObject({ code: "outcome_unknown", task: { taskId: "t1", tool: "slow" } });
    statuses[0] = "completed";
    expect(getResultText(await client.waitForTask(error.task))).toBe("finished");
    expect(getSentMessages("tools/call")).toHaveLength(1);
  },
);

test("a task is cancelled if onTask throws", async () => {
  const { client, getSentMessages } = await openClient(startTaskServer("modern", ["working"]));
  await captureRejection(client.callTool(slowCall, { onTask: () => JSON.parse("") }));
  expect(getSentMessages("tasks/cancel")).toHaveLength(1);
});

test("a legacy result with both task and content is treated as a task", async () => {
  const task = { taskId: "t1", status: "completed" };
  const { client } = await openClient(
    startHttpServer("legacy", {
      "tools/list": () => ({ tools }),
      "tools/call": () => ({ task, content: [] }),
      "tasks/get": () => task,
      "tasks/result": (_, io) => io.text("finished"),
    }),
  );
  expect((await client.callTool(slowCall)).content).toHaveLength(1);
});

test("a task's result is delivered even if tools/list fails", async () => {
  const { client } = await openClient(
    startHttpServer("modern", {
      "tools/list": (_, io) => void io.res.destroy(),
      "tasks/get": (_, io) => ({ taskId: "t1", status: "completed", result: io.text("finished") }),
    }),
  );
  expect(getResultText(await client.waitForTask({ taskId: "t1", tool: "slow" }))).toBe("finished");
});

test.each(["failed", "cancelled"])("a credential in the statusMessage of a %s task is redacted", async (status) => {
  const server = await startHttpServer("modern", {
    "tasks/get": () => ({ taskId: "t1", status, statusMessage: "Bad key planted-one" }),
  });
  const { client } = await openClient({ ...server, headers: { "X-Api-Key": "planted-one" } });
  expect((await captureRejection(client.waitForTask({ taskId: "t1" }))).message).toContain("Bad key [redacted]");
});

test("a legacy task is polled again if its session expires during an input request", async () => {
  const isFirstSession = (io) => io.req.headers["mcp-session-id"] === "s1";
  const isExpired = (io) => isFirstSession(io) && io.state.response;
  const server = startHttpServer("legacy", {
    initialize: (_, io) => io.res.setHeader("mcp-session-id", `s${io.countCall()}`) && io.plain(),
    "tasks/get": (_, io) =>
      isExpired(io) ? io.status(404) : { taskId: "t1", status: isFirstSession(io) ? "input_required" : "completed" },
    "tasks/result": (_, io) => {
      if (!isFirstSession(io)) return io.text("finished");
      io.stream();
      io.send({ id: "q", method: "roots/list" });
    },
    response: (_, io) => io.countCall() && io.status(404),
  });
  const { client } = await openClient(server, { roots: [] });
  expect(getResultText(await client.waitForTask({ taskId: "t1" }, { timeoutMs: 3_000 }))).toBe("finished");
});

test.each(["legacy", "modern"])("a %s task completes despite transient failures of tasks/get", async (era) => {
  const { client, getSentMessages } = await openClient(
    startTaskServer(era, [503, "working", 429, "working", -32603, "working", "lost", "lost", "completed"]),
  );
  expect(getResultText(await client.callTool(slowCall))).toBe("finished");
  expect(getSentMessages("tools/call")).toHaveLength(1);
});

test("a task whose id the server rejects fails with outcome_unknown", async () => {
  const { client } = await openClient(startTaskServer("modern", [-32602]));
  expect(await captureRejection(client.callTool(slowCall))).toMatchObject({
    code: "outcome_unknown",
    task: { taskId: "t1" },
  });
});

test("a failed tasks/update is retried without calling onElicit again", async () => {
  let elicitationCount = 0;
  const inputRequests = { q: { method: "elicitation/create", params: { message: "?", requestedSchema: {} } } };
  const server = startHttpServer("modern", {
    "tasks/get": (_, io) =>
      io.state["tasks/update"] === 2
        ? { taskId: "t1", status: "completed", result: io.text("finished") }
        : { taskId: "t1", status: "input_required", inputRequests, pollIntervalMs: 10 },
    "tasks/update": (_, io) => (io.countCall() === 1 ? io.status(503) : {}),
  });
  const { client } = await openClient(server, { onElicit: () => ++elicitationCount && { action: "decline" } });
  expect([getResultText(await client.waitForTask({ taskId: "t1" })), elicitationCount]).toEqual(["finished", 1]);
});

test("a completed task's result is delivered even if onTask throws", async () => {
  const { client } = await openClient(startTaskServer("modern", ["completed"]));
  const onTask = ({ status }) => status === "completed" && JSON.parse("");
  expect(getResultText(await client.callTool(slowCall, { onTask }))).toBe("finished");
});
