// Usage: node client.js STEPS COMMAND [ARGUMENT...], the first in JSON.
//
// Runs an MCP stdio server under the SDK's client. A step is an array of requests, which are sent
// together. Prints the answers in the order of the requests, one JSON value a line.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { takeResult } from "@modelcontextprotocol/sdk/shared/responseMessage.js";
import * as mcp from "@modelcontextprotocol/sdk/types.js";

/**
 * @typedef {object} Request
 * @property {string} method
 * @property {Record<string, unknown>} [params]
 * @property {"cancel" | "task"} [how] Cancel it at its first progress, or run it as a task.
 */

const [steps, command, ...args] = process.argv.slice(2);
assert(steps && command, "give the steps and a command");

const capabilities = { elicitation: {}, roots: {}, sampling: {} };
const client = new Client({ name: "interop", version: "1.0.0" }, { capabilities });
client.setRequestHandler(mcp.CreateMessageRequestSchema, () => ({
  model: "none",
  role: "assistant",
  content: { type: "text", text: "sampled by the client" },
}));
client.setRequestHandler(mcp.ElicitRequestSchema, () => ({
  action: "accept",
  content: { name: "elicited from the client", interpretation: "historical" },
}));
client.setRequestHandler(mcp.ListRootsRequestSchema, () => ({
  roots: [{ uri: pathToFileURL(process.cwd()).href, name: "the client's root" }],
}));
// Such as a line that is not JSON-RPC, or an answer that nothing asked for.
client.onerror = (error) => {
  if (error.message.includes("progress notification for an unknown token")) return;
  console.error(error);
  process.exitCode = 1;
};

/** @param {Request} request */
const send = async ({ how, ...request }) => {
  if (how === "task") {
    const { tasks } = client.experimental;
    return takeResult(tasks.requestStream(request, mcp.ResultSchema, { task: {} }));
  }
  const controller = new AbortController();
  const cancelling = { signal: controller.signal, onprogress: () => controller.abort("cancelled") };
  return client.request(request, mcp.ResultSchema, how === "cancel" ? cancelling : {});
};

/** @param {unknown} error */
const failure = (error) => {
  if (!(error instanceof mcp.McpError)) throw error;
  return { code: error.code, message: error.message };
};

const env = { BEHALF_HOME: process.env.BEHALF_HOME ?? "" };
await client.connect(new StdioClientTransport({ command, args, env }));
for (const step of /** @type {Request[][]} */ (JSON.parse(steps))) {
  const answers = await Promise.all(step.map((request) => send(request).catch(failure)));
  for (const answer of answers) console.log(JSON.stringify(answer));
}
await client.close();
