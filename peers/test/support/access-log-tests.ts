import { expect, test } from "vitest";
import { POLL_OPTIONS, type setUpPeer } from "./peer-fixture.ts";

export const getDistinctValues = (entries, field: string) => [...new Set(entries.map((entry) => entry[field]))];

/** Defines the tests of nginx's access log. Call it after defining the test that closes the clients. */
export function defineAccessLogTests(peer: ReturnType<typeof setUpPeer>, era: "modern" | "legacy") {
  const isNotificationStream = ({ method, status, message }) =>
    status === "200" && (era === "modern" ? message?.method === "subscriptions/listen" : method === "GET");
  const readFirstClientEntries = () => peer.nginx.readAccessLog().filter(({ clientIndex }) => clientIndex === "0");

  test("one connection carried every message and the notification stream", async () => {
    await expect.poll(() => readFirstClientEntries().some(isNotificationStream), POLL_OPTIONS).toBe(true);
    const entries = readFirstClientEntries();
    const methods = entries.map(({ message }) => message?.method);
    expect(methods).toContain("tools/call");
    if (era === "legacy") expect(methods).toContain("notifications/initialized");
    expect(getDistinctValues(entries, "connection")).toHaveLength(1);
  });

  test("every request used HTTP/2, and nginx compressed every JSON body and event stream", () => {
    const entries = peer.nginx.readAccessLog();
    expect(getDistinctValues(entries, "protocol")).toEqual(["HTTP/2.0"]);
    const compressible = entries.filter(
      ({ method, status, contentType }) =>
        method !== "DELETE" && status === "200" && /json|event-stream/.test(contentType),
    );
    expect(getDistinctValues(compressible, "contentEncoding")).toEqual(["gzip"]);
  });
}
