// This sends ACP's updates straight from OpenCode's events. Its own come late and out of order with requests for permission,
// pass a summary off as the answer, and leave out subagents, retries, to-do lists and which tools are MCP's.
import path from "node:path";
import { retrying } from "./model.js";
import settings from "./settings.json";
import { notify } from "./wire.js";

export const turn = {
  session: "",
  request: undefined, // the id of its session/prompt
  message: undefined, // the user's latest
  servers: [], // the names of the MCP servers
  compacting: [], // the ids of the messages of a compaction that is under way
  compacted: false,
};

const kinds = { bash: "execute", edit: "edit", write: "edit", apply_patch: "edit", read: "read", glob: "search", grep: "search", webfetch: "fetch" };
const ownTools = /^(list_mcp_resources|list_mcp_resource_templates|read_mcp_resource|plan_exit)$/;
const chunks = { text: "agent_message_chunk", reasoning: "agent_thought_chunk" };
const contextSize = Object.values(settings.config.provider.berth.models)[0].limit.context;

const parents = new Map(); // the call that runs each subagent, by its session
const partTypes = new Map(); // of the parts that are streaming, by id
const summaries = new Set(); // the ids of those messages
const running = new Set(); // the ids of the calls that have begun to run

const update = (body) => notify("session/update", { sessionId: turn.session, update: body });
const under = (session) => (parents.has(session) ? { _meta: { parentToolCallId: parents.get(session) } } : {});
const text = (text) => [{ type: "content", content: { type: "text", text } }];

// mcpName returns "server.tool" for the tool of an MCP server. The longest server that fits is taken.
function mcpName(tool) {
  const fitting = turn.servers.filter((server) => tool.startsWith(server.replace(/[^\w-]/g, "_") + "_"));
  const [server] = fitting.sort((a, b) => b.length - a.length);
  return server && !kinds[tool] && !ownTools.test(tool) ? `${server}.${tool.slice(server.length + 1)}` : undefined;
}

// describe returns a tool call as ACP has it.
export function describe({ tool, sessionID, callID, input }, directory) {
  const mcp = mcpName(tool);
  const call = { toolCallId: callID, name: mcp ?? tool, kind: mcp ? "mcp" : (kinds[tool] ?? "other"), rawInput: input, ...under(sessionID) };
  if (tool === "bash") { // What the model has added must not seem to say where this runs.
    call.rawInput = { command: input.command, ...(typeof input.workdir === "string" && { cwd: path.resolve(directory, input.workdir) }) };
  }
  return call;
}

// started reports a call that may now run.
export function started(call) {
  running.add(call.toolCallId);
  if (call.name !== "todowrite") update({ sessionUpdate: "tool_call", ...call, status: "in_progress" });
}

function reportTool({ tool, sessionID, callID, state }, directory) {
  const { status, input, metadata = {} } = state;
  if (tool === "task" && metadata.sessionId) parents.set(metadata.sessionId, callID);
  if (status === "running" && tool === "bash" && metadata.output && running.has(callID)) {
    update({ sessionUpdate: "tool_call_update", toolCallId: callID, status: "in_progress", content: text(metadata.output) });
  }
  if ((status !== "completed" && status !== "error") || state.time?.compacted) return;
  running.delete(callID);
  if (tool === "todowrite" && status === "completed") {
    if (sessionID === turn.session) update({ sessionUpdate: "plan", entries: input.todos.filter((todo) => todo.status !== "cancelled") });
    return;
  }
  const output = status === "error" ? state.error : tool === "bash" && state.output === "(no output)" ? "" : state.output;
  const call = describe({ tool, sessionID, callID, input }, directory);
  update({ sessionUpdate: "tool_call_update", ...call, status: status === "error" || tool === "invalid" ? "failed" : status, content: text(output), rawOutput: { exitCode: metadata.exit } });
}

function reportPart(part, directory) {
  if (part.type === "tool") return reportTool(part, directory);
  if (chunks[part.type] && part.time && !part.time.end) partTypes.set(part.id, part.type);
  else partTypes.delete(part.id);
  if (part.sessionID !== turn.session) return;
  if (part.type === "text" && part.messageID === turn.message?.id) notify("_berth/kept");
  if (part.type === "compaction") turn.compacting.push(part.messageID);
  if (part.type === "step-finish") {
    const { input, output, reasoning, cache } = part.tokens;
    const used = summaries.has(part.messageID) ? output : input + output + reasoning + cache.read + cache.write;
    if (used > 0) update({ sessionUpdate: "usage_update", used, size: contextSize });
  }
}

export function report({ type, properties: p }, directory) {
  const session = p.sessionID ?? p.part?.sessionID;
  if (session !== turn.session && !parents.has(session)) return;
  switch (type) {
    case "message.updated":
      if (p.info.summary !== true || summaries.has(p.info.id)) break;
      summaries.add(p.info.id);
      if (session === turn.session) turn.compacting.push(p.info.id);
      break;
    case "message.part.updated":
      reportPart(p.part, directory);
      break;
    case "message.part.delta":
      if (partTypes.has(p.partID) && !summaries.has(p.messageID)) {
        update({ sessionUpdate: chunks[partTypes.get(p.partID)], messageId: p.partID, content: { type: "text", text: p.delta }, ...under(session) });
      }
      break;
    case "session.status":
      if (p.status.type === "retry" && retrying(session, p.status.attempt) && session === turn.session) notify("_berth/retry");
      break;
    case "session.compacted":
      if (session !== turn.session) break;
      Object.assign(turn, { compacted: true, compacting: [] });
      update({ sessionUpdate: "compaction_update", compactionId: crypto.randomUUID(), status: "completed" });
  }
}
