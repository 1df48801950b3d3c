// This lets the plugin speak with berth on the stdio of OpenCode's ACP server.
const write = process.stdout.write.bind(process.stdout);
const waiting = new Map();
let requests = 0;

export const send = (message, done) => write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n", done);
export const notify = (method, params = {}) => send({ method, params });

export function request(method, params) {
  const id = `berth-${++requests}`;
  send({ id, method, params });
  return new Promise((resolve, reject) => waiting.set(id, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result))));
}

// intercept shows fromBerth each message, which OpenCode gets unless that returns true. toBerth returns what to send for one of OpenCode's.
export function intercept({ fromBerth, toBerth }) {
  const emit = process.stdin.emit.bind(process.stdin);
  const partial = [];
  process.stdin.emit = (event, chunk, ...rest) => {
    if (event !== "data") return emit(event, chunk, ...rest);
    for (let end; (end = chunk.indexOf("\n")) >= 0; chunk = chunk.subarray(end + 1)) {
      const line = Buffer.concat([...partial.splice(0), chunk.subarray(0, end + 1)]);
      const message = JSON.parse(line.toString());
      const settle = waiting.get(message.id);
      if (waiting.delete(message.id)) settle(message);
      else if (!fromBerth(message)) emit("data", line);
    }
    partial.push(chunk);
    return true;
  };

  // The server writes each message whole, as bytes.
  process.stdout.write = (chunk, ...rest) => {
    if (typeof chunk === "string") return write(chunk, ...rest);
    const message = toBerth(JSON.parse(Buffer.from(chunk).toString()));
    if (message) return send(message, ...rest);
    rest.at(-1)?.();
    return true;
  };
}
