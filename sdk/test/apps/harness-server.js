// Serves the route of docs/harness.md, which the test puts before this text. Its states are files in $STORE.
/* global POST */
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { Readable } from "node:stream";

globalThis.store = {
  get: (id) => readFile(`${process.env.STORE}/${id}`, "utf8").then(JSON.parse, () => undefined),
  set: (id, state) => writeFile(`${process.env.STORE}/${id}`, JSON.stringify(state)),
};

const server = createServer(async (incoming, outgoing) => {
  if (incoming.method !== "POST") return outgoing.setHeader("content-type", "text/html").end("<body>");
  const response = await POST(new Request("http://app.test", { method: "POST", body: incoming, duplex: "half" }));
  Readable.fromWeb(response.body).pipe(outgoing.writeHead(response.status, Object.fromEntries(response.headers)));
});
server.listen(process.env.PORT, "127.0.0.1", () => console.log(`http://127.0.0.1:${process.env.PORT}`));
