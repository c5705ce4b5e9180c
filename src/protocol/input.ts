// The input that a server can request: elicitation, sampling and roots.
import type { JsonObject } from "../jsonrpc/json.ts";
import type { AudioContent, ContentBlock, ImageContent, Params, Role, TextContent, Tool } from "./types.ts";

export type FormValue = string | number | boolean | string[];
type TitledOption = { const: string; title: string };

/** One field of a form. It merges all variants of the schema's PrimitiveSchemaDefinition. */
export type FormField = {
  type: "string" | "number" | "integer" | "boolean" | "array";
  title?: string;
  description?: string;
  default?: FormValue;
  format?: "email" | "uri" | "date" | "date-time";
  minLength?: number;
  maxLength?: number;
  minimum?: number;
  maximum?: number;
  enum?: string[];
  enumNames?: string[];
  oneOf?: TitledOption[];
  items?: { enum?: string[]; anyOf?: TitledOption[] };
  minItems?: number;
  maxItems?: number;
};

export type ElicitFormParams = Params & {
  mode: "form";
  message: string;
  requestedSchema: { type: "object"; properties: Record<string, FormField>; required?: string[] };
};
export type ElicitUrlParams = Params & { mode: "url"; message: string; url: string; elicitationId?: string };
export type ElicitParams = ElicitFormParams | ElicitUrlParams;
export type ElicitResult = { action: "accept" | "decline" | "cancel"; content?: Record<string, FormValue> };

export type ToolUseContent = { type: "tool_use"; id: string; name: string; input: JsonObject };
export type ToolResultContent = {
  type: "tool_result";
  toolUseId: string;
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
};
export type SamplingContent = TextContent | ImageContent | AudioContent | ToolUseContent | ToolResultContent;
export type SamplingMessage = { role: Role; content: SamplingContent | SamplingContent[] };

export type CreateMessageParams = Params & {
  messages: SamplingMessage[];
  maxTokens: number;
  systemPrompt?: string;
  modelPreferences?: {
    hints?: { name?: string }[];
    costPriority?: number;
    speedPriority?: number;
    intelligencePriority?: number;
  };
  includeContext?: "none" | "thisServer" | "allServers";
  temperature?: number;
  stopSequences?: string[];
  metadata?: JsonObject;
  tools?: Tool[];
  toolChoice?: { mode?: "auto" | "required" | "none" };
};
export type CreateMessageResult = SamplingMessage & { model: string; stopReason?: string };

export type Root = { uri: string; name?: string };
