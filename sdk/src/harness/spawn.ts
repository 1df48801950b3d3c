import { toText } from "../bytes.js";
import { BerthError } from "../http.js";
import type { Sandbox } from "../sandbox.js";
import type { CommandOutput } from "../workspace/exec.js";
import type { Shell } from "./shell.js";

// berth kills a command whose client has gone, and an adapter's bridge must outlive its host. So the command runs in a
// session of its own, below one shell that prints that session's id in ten columns, and one that only waits for its exit code.
const idLength = 10;
const inSession = `printf %${idLength}d $$ >&3; { bash -c "$1" >&3 2>&4 3>&- 4>&-; } 2>/dev/null; echo $?`;
const waiting = `exec 3>&1 4>&2; code=$(setsid --fork bash -c "$1" bash "$2") || exit; exit "\${code:-137}"`;

/** Starts a command that goes on if this process ends. */
export async function spawnDetached(
  sandbox: Sandbox,
  { command, workingDirectory: cwd, env, abortSignal }: Parameters<Shell["spawn"]>[0],
): Promise<Awaited<ReturnType<Shell["spawn"]>>> {
  abortSignal?.throwIfAborted();
  const output = await sandbox.spawn({ cmd: "bash", args: ["-c", waiting, "bash", inSession, command], cwd, env });
  const { value: first } = await output.next();
  if (first?.type !== "stdout") {
    await output.return();
    throw new BerthError(
      "command_not_found",
      `The command did not start. ${first?.type === "stderr" ? toText(first.data) : ""}`,
    );
  }
  const pid = Number(toText(first.data.subarray(0, idLength)));
  const pipes = { stdout: new Pipe(), stderr: new Pipe() };
  pipes.stdout.write(first.data.subarray(idLength));

  let running = true;
  async function kill(): Promise<void> {
    if (running) await sandbox.exec({ cmd: "bash", args: ["-c", `kill -KILL -- -${pid}`] });
  }
  const abort = () => void kill().catch(() => undefined);
  const exited = relay(output, pipes).finally(() => {
    running = false;
    abortSignal?.removeEventListener("abort", abort);
    Object.values(pipes).forEach((pipe) => pipe.close());
  });
  exited.catch(() => undefined); // Nobody need wait for it.
  abortSignal?.addEventListener("abort", abort);
  if (abortSignal?.aborted) abort();

  return {
    pid,
    stdout: pipes.stdout.readable,
    stderr: pipes.stderr.readable,
    wait: () => exited.finally(() => abortSignal?.throwIfAborted()),
    kill,
  };
}

async function relay(output: AsyncIterable<CommandOutput>, pipes: Record<"stdout" | "stderr", Pipe>) {
  let exitCode = 0;
  for await (const piece of output) {
    if (piece.type === "exit") exitCode = piece.exitCode;
    else pipes[piece.type].write(piece.data);
  }
  return { exitCode };
}

/** A stream that never holds up its writer, since the reader may wait for the other one. */
class Pipe {
  #controller?: ReadableStreamDefaultController<Uint8Array>;
  readonly readable = new ReadableStream<Uint8Array>({
    start: (controller) => void (this.#controller = controller),
    cancel: () => (this.#controller = undefined),
  });

  write(data: Uint8Array): void {
    if (data.length > 0) this.#controller?.enqueue(data);
  }

  close(): void {
    this.#controller?.close();
  }
}
