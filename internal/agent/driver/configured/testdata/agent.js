// An ACP agent with no model. Its argument is what it adds to its answers. A prompt is a list of steps in JSON; to any other
// it answers with all that it has been sent since the last such prompt.
const { execSync } = require("node:child_process");
const readline = require("node:readline");
const { initialize, session, needsKey } = JSON.parse(process.argv[2]);

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const update = (update) => send({ method: "session/update", params: { sessionId: "s1", update } });
const heard = [];
let answered;
let authenticated = !needsKey;

async function prompt(parts) {
  const text = parts.at(-1).text;
  if (!text.startsWith("[")) return update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: heard.splice(0).join("\n") } });
  heard.pop();
  for (const step of JSON.parse(text)) {
    if (step.run) execSync(step.run);
    else if (step.method) await new Promise((resolve) => ((answered = resolve), send({ id: "a", ...step })));
    else update(step);
  }
}

console.log("A banner, which is not protocol.");
readline.createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  heard.push(line);
  if (method === undefined) return answered?.();
  if (method === "initialize") return send({ id, result: { protocolVersion: 1, ...initialize } });
  if (method === "authenticate") authenticated = params.methodId === "api-key";
  if (!authenticated) return send({ id, error: { code: -32000, message: "Authentication required" } });
  if (method === "session/new") return send({ id, result: { sessionId: "s1", ...session } });
  if (method === "session/prompt") await prompt(params.prompt);
  if (id !== undefined) send({ id, result: method === "session/prompt" ? { stopReason: "end_turn" } : null });
});
