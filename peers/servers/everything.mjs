// Binds server-everything to loopback. By default it listens on all interfaces, and one tool returns its environment.
import { Server } from "node:net";

const transport = process.argv[2] ?? "stdio";
if (transport !== "stdio") {
  const { listen } = Server.prototype;
  Server.prototype.listen = function onLoopback() {
    return listen.call(this, 0, "127.0.0.1", () => {
      console.log(`http://127.0.0.1:${this.address().port}/${transport === "sse" ? "sse" : "mcp"}`);
    });
  };
}
process.argv[2] = transport === "http" ? "streamableHttp" : transport;
await import("@modelcontextprotocol/server-everything/dist/index.js");
