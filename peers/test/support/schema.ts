// Checks traffic against the official JSON Schemas, each message against the definition for its own method.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { META_PROTOCOL_VERSION } from "../../../src/protocol/constants.ts";
import { getEra } from "../../../src/protocol/revisions.ts";
import type { Party } from "../../../src/protocol/wire-event.ts";
import { decode } from "../../../src/wire/decoder.ts";
import type { Frame } from "../../../src/wire/format.ts";

const SCHEMA_DIR = process.env.MCP_SCHEMA_DIR;
export const SKIPS_SCHEMA_TESTS = !SCHEMA_DIR && !process.env.CI;

/** The tasks extension's schema is not in SCHEMA_DIR, so its requests are built from the core definitions. */
function createTaskRequestSchema(method, extraProperties = {}) {
  const properties = { taskId: { type: "string" }, _meta: { $ref: "#/$defs/RequestMetaObject" }, ...extraProperties };
  return { properties: { method: { const: method }, params: { properties, required: Object.keys(properties) } } };
}
const TASKS_EXTENSION = {
  GetTaskRequest: createTaskRequestSchema("tasks/get"),
  CancelTaskRequest: createTaskRequestSchema("tasks/cancel"),
  UpdateTaskRequest: createTaskRequestSchema("tasks/update", { inputResponses: { $ref: "#/$defs/InputResponses" } }),
};

class Schema {
  constructor(revision) {
    if (!SCHEMA_DIR) throw new Error("MCP_SCHEMA_DIR is not set. Set it to the directory of the MCP JSON Schemas.");
    const schema = JSON.parse(readFileSync(join(SCHEMA_DIR, `${revision}.json`), "utf8"));
    this.definitionsKey = schema.$defs ? "$defs" : "definitions";
    this.definitions = Object.assign(schema[this.definitionsKey], getEra(revision) === "modern" && TASKS_EXTENSION);
    // schema.ts, "the source of truth" (basic/index, "Schema"), allows any number in ElicitResult.content.
    // The generated JSON Schema allows only "integer" there, so "number" is added.
    const valueSchema = this.definitions.ElicitResult?.properties.content.additionalProperties;
    (valueSchema?.anyOf?.[1] ?? valueSchema)?.type.push("number");
    this.ajv = addFormats(new (schema.$defs ? Ajv2020 : Ajv)({ strict: false })).addSchema(schema, "mcp");
  }

  findDefinitionName(method) {
    const names = Object.keys(this.definitions).filter((name) => !/^(Client|Server)/.test(name));
    return names.find((name) => this.definitions[name].properties?.method?.const === method);
  }

  getResultDefinitionName(request, result) {
    if (result.resultType === "input_required") return "InputRequiredResult";
    if (request.method === "tools/call" && request.params.task) return "CreateTaskResult";
    if (result.resultType === "task") return "Result";
    if (request.method === "tasks/result") return "CallToolResult";
    const name = this.findDefinitionName(request.method)?.replace(/Request$/, "Result");
    return name in this.definitions ? name : "EmptyResult";
  }

  validateValue(name, value) {
    if (name === undefined) return "no such method in this revision";
    const validate = this.ajv.getSchema(`mcp#/${this.definitionsKey}/${name}`);
    return validate(value) ? undefined : `${name}: ${this.ajv.errorsText(validate.errors)}`;
  }
}

const schemas = new Map();

/** Validates the messages of `party` on one connection. `checkedDefinitions` names the definitions used. */
export function checkSchemas(frames: Frame[], party: Party): { problems: string[]; checkedDefinitions: Set<string> } {
  const problems = [];
  const checkedDefinitions = new Set<string>();
  const requests = { client: new Map(), server: new Map() };
  const inputRequests = new Map();
  let negotiatedRevision: string;

  for (const { from, json, messages } of decode(frames)) {
    if (messages.length === 0) continue;
    for (const message of [json].flat()) {
      const request = message.method ? message : requests[from === "client" ? "server" : "client"].get(message.id);
      if (message.method && "id" in message) requests[from].set(message.id, message);
      for (const [key, input] of Object.entries(message.result?.inputRequests ?? {})) inputRequests.set(key, input);
      negotiatedRevision =
        message.result?.protocolVersion ??
        message.params?.protocolVersion ??
        message.params?._meta?.[META_PROTOCOL_VERSION] ??
        negotiatedRevision;
      if (from !== party) continue;

      const revision = request?.params?._meta?.[META_PROTOCOL_VERSION] ?? negotiatedRevision;
      if (!schemas.has(revision)) schemas.set(revision, new Schema(revision));
      const schema = schemas.get(revision);
      const parts = [["JSONRPCMessage", message]];
      if (message.method) parts.push([schema.findDefinitionName(message.method), message]);
      if (message.result) parts.push([schema.getResultDefinitionName(request, message.result), message.result]);
      for (const [key, response] of Object.entries(message.params?.inputResponses ?? {})) {
        parts.push([schema.getResultDefinitionName(inputRequests.get(key), response), response]);
      }
      for (const [name, value] of parts) {
        checkedDefinitions.add(name);
        const problem = schema.validateValue(name, value);
        if (problem) problems.push(`${revision}, ${problem}, in ${JSON.stringify(message)}`);
      }
    }
  }
  return { problems, checkedDefinitions };
}
