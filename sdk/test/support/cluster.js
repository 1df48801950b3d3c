import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";
import { binary, cleanEnv, key, removeData, serveArgs, startProgram } from "./server.js";

async function startStorage() {
  const child = spawn("go", ["run", "./storage"], { cwd: import.meta.dirname, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  for await (const line of createInterface({ input: child.stdout })) {
    const env = Object.fromEntries(JSON.parse(line).map((entry) => entry.split(/=(.*)/, 2)));
    return { env, stop: () => (child.stdin.end(), exited) };
  }
  throw new Error("PostgreSQL and S3 did not start.");
}

/**
 * Starts a cluster on the scripted model, behind a balancer. It has one node, which so owns every chat. `crash` has
 * another join, and then kills the first and deletes its disk.
 */
export async function startCluster(args) {
  const storage = await startStorage();
  const env = cleanEnv({ BERTH_TOKEN: key, BERTH_SECRET: "made up for the SDK's tests", ...storage.env });
  async function startNode() {
    const cwd = await mkdtemp(join(tmpdir(), "berth-node-"));
    const flags = [...serveArgs(), "--scripted", "--peer-listen=127.0.0.1:0", ...args];
    const node = await startProgram(binary, flags, { cwd, env });
    return {
      url: node.url,
      port: new URL(node.url).port,
      stop: (signal) => node.stop(signal).then(() => removeData(cwd)),
    };
  }
  const nodes = [await startNode()];
  const balancer = createServer((client) => pipeline(client, connect(nodes[0].port, "127.0.0.1"), client, () => {}));
  await once(balancer.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${balancer.address().port}`,
    isCluster: true,
    /** Has another node join, and returns the URLs of all. */
    async grow() {
      nodes.push(await startNode());
      return nodes.map(({ url }) => url);
    },
    async crash() {
      await this.grow();
      await nodes.shift().stop("SIGKILL");
    },
    async stop() {
      balancer.close();
      await Promise.all(nodes.map((node) => node.stop()));
      await storage.stop();
    },
  };
}
