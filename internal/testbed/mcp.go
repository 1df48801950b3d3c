package testbed

// EchoServer is an MCP server for Node. Its one tool, env, returns a variable, and refuses any other argument than its name.
// Its argument is how many milliseconds it takes to start.
const EchoServer = `
const results = {
  initialize: (p) => ({ protocolVersion: p.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "echo", version: "1" } }),
  "tools/list": () => ({ tools: [{ name: "env", description: "Read a variable.", inputSchema: { type: "object", properties: { name: { type: "string" } } } }] }),
  "tools/call": (p) => ({ content: [{ type: "text", text: Object.keys(p.arguments).length > 1 ? "refused" : String(process.env[p.arguments.name]) }] }),
};
setTimeout(() => require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const reply = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: method } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}), Number(process.argv[2] ?? 0));
`
