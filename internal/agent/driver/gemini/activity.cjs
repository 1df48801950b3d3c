// The preloaded script runs this once Gemini CLI's own classes have loaded. It reports what ACP leaves out of the agent's work, sets the effort, and steers.
"use strict";
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");

// around puts change in place of a method. It gets a function that calls the original, and the arguments.
function around(type, name, change) {
  const original = type?.prototype[name];
  if (!original) return console.error(`berth: this Gemini CLI has no ${name}`);
  type.prototype[name] = function (...args) {
    return change(original.bind(this), ...args);
  };
}

// An edit's file is told as it is, and as it will be.
function reportWrites(core, notify, maxFile) {
  around(core.StandardFileSystemService, "writeTextFile", (write, path, text) => {
    const stat = fs.statSync(path, { throwIfNoEntry: false });
    if (text.length <= maxFile && (!stat || (stat.isFile() && stat.size <= maxFile))) {
      notify("_berth/write", { path, text, before: stat && { content: fs.readFileSync(path, "base64"), mode: stat.mode & 0o777 } });
    }
    return write(path, text);
  });
}

// A subagent's words are told, and its tools in the form that ACP has for the agent's. Only subagents use ToolExecutor.
function reportSubagents(core, notify) {
  const report = (params) => notify("_berth/subagent", params);
  around(core.LocalAgentExecutor, "emitActivity", (emit, type, data) => {
    if (type === "THOUGHT_CHUNK") report({ thought: data.text });
    return emit(type, data);
  });
  around(core.LocalAgentExecutor, "callModel", async (call, ...args) => {
    const reply = await call(...args);
    report({ text: reply.textResponse });
    return reply;
  });
  around(core.LocalAgentExecutor, "run", async (run, ...args) => {
    const outcome = await run(...args);
    report({ answer: outcome.result });
    return outcome;
  });
  around(core.ToolExecutor, "execute", async (execute, context) => {
    const { request, tool, invocation } = context.call;
    if (request.name === core.COMPLETE_TASK_TOOL_NAME) return execute(context);
    const title = invocation.getDisplayTitle?.() ?? invocation.getDescription();
    const use = { toolCallId: `${request.name}__${randomUUID()}`, kind: tool.kind, title, locations: invocation.toolLocations() };
    report({ tool: use });
    const done = await execute(context);
    const { resultDisplay: shown, error, data } = done.response;
    const succeeded = done.status === "success";
    const part = shown?.filePath ? { type: "diff", path: shown.filePath } : { content: { text: typeof shown === "string" ? shown : error?.message } };
    report({ tool: { ...use, status: succeeded ? "completed" : "failed", content: [part] }, exitCode: data?.exitCode ?? (succeeded ? 0 : null) });
    return done;
  });
}

// thinking returns what a model takes for an effort: Gemini 2.5 a budget of tokens, later ones a level, and others nothing.
function thinking(model, effort) {
  if (model.includes("gemini-2.5")) {
    return { thinkingBudget: { low: 1024, medium: 8192, high: 24576 }[effort] ?? (model.includes("-pro") ? 32768 : 24576) };
  }
  if (!/gemini-(?![12]\.)/.test(model)) return undefined;
  const hasMedium = !model.includes("gemini-3-pro");
  return { thinkingLevel: effort === "low" ? "LOW" : effort === "medium" && hasMedium ? "MEDIUM" : "HIGH" };
}

// Only the calls of the agent and its subagents are streamed, so Gemini CLI's helper calls keep their own settings.
function applyEffort(core, effortPath) {
  around(core.LoggingContentGenerator, "generateContentStream", (generate, request, ...rest) => {
    const effort = fs.readFileSync(effortPath, "utf8");
    const wanted = effort && thinking(request.model, effort);
    if (!wanted) return generate(request, ...rest);
    return generate({ ...request, config: { ...request.config, thinkingConfig: { includeThoughts: true, ...wanted } } }, ...rest);
  });
}

// The user's new messages go to the model with the results of the agent's tools, as Gemini CLI's own hints do in a terminal.
function addSteers(core, notify, steersPath) {
  const taken = new Set();
  around(core.GeminiClient, "sendMessageStream", (send, parts, ...rest) => {
    if (!Array.isArray(parts) || !parts.some((part) => part.functionResponse)) return send(parts, ...rest);
    const steers = JSON.parse(fs.readFileSync(steersPath, "utf8")).filter(({ key }) => !taken.has(key));
    for (const { key } of steers) {
      taken.add(key);
      notify("_berth/steered", { key });
    }
    return send([...parts, ...steers.flatMap((steer) => steer.parts)], ...rest);
  });
}

// Gemini CLI passes over the records of a session that it cannot read, and would go on with no history.
function refuseEmptySessions(core) {
  around(core.GeminiClient, "resumeChat", (resume, history, ...rest) => {
    if (history.length === 0) throw new Error("The session has no message.");
    return resume(history, ...rest);
  });
}

module.exports = (core, notify, { maxFile, effortPath, steersPath }) => {
  refuseEmptySessions(core);
  addSteers(core, notify, steersPath);
  reportWrites(core, notify, maxFile);
  reportSubagents(core, notify);
  applyEffort(core, effortPath);
};
