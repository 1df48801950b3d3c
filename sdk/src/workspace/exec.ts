import { fromBase64, toBase64 } from "../bytes.js";
import { BerthError } from "../http.js";
import type { Schemas } from "../types.js";
import type { Routes } from "./routes.js";

export interface ExecOptions {
  /**
   * The command's input; by default none. A stream is sent while the command runs, which a browser cannot do, and is
   * cancelled when the command ends.
   */
  stdin?: string | Uint8Array<ArrayBuffer> | Blob | ReadableStream<Uint8Array>;
  /** Kills the command. */
  signal?: AbortSignal;
}

/** A piece of a command's output, or its end. The exit code is 128+N if signal N ended it. */
export type CommandOutput =
  { type: "stdout" | "stderr"; data: Uint8Array<ArrayBuffer> } | { type: "exit"; exitCode: number };

const bytesPerLine = 48 << 10;

export async function startCommand(routes: Routes, command: Schemas["Command"], { stdin = "", signal }: ExecOptions) {
  const streamed = stdin instanceof ReadableStream;
  const input = (streamed ? stdin : new Blob([stdin]).stream()).getReader();
  const release = () => input.cancel().catch(() => undefined);
  try {
    const lines = requestLines(command, input);
    const body = streamed ? lines : await new Response(lines).arrayBuffer();
    const headers = { "content-type": "application/x-ndjson" };
    return outputOf(await routes.openLines("POST", "/exec", { body, headers, signal }), release);
  } catch (error) {
    await release();
    throw error;
  }
}

function requestLines(command: Schemas["Command"], input: ReadableStreamDefaultReader<Uint8Array>) {
  const line = (value: object) => new TextEncoder().encode(`${JSON.stringify(value)}\n`);
  return new ReadableStream<Uint8Array>({
    start: (lines) => lines.enqueue(line(command)),
    async pull(lines) {
      const { done, value } = await input.read();
      if (done) return lines.close();
      // An empty chunk gets a line too, since a pull that adds nothing is not repeated.
      for (let at = 0; at === 0 || at < value.length; at += bytesPerLine) {
        lines.enqueue(line({ stdin_base64: toBase64(value.subarray(at, at + bytesPerLine)) }));
      }
    },
  });
}

async function* outputOf(
  lines: AsyncIterable<Schemas["ExecOutput"]>,
  release: () => Promise<void>,
): AsyncGenerator<CommandOutput, void> {
  try {
    for await (const { type, data_base64 = "", error, exit_code: exitCode } of lines) {
      if (type === "stdout" || type === "stderr") yield { type, data: fromBase64(data_base64) };
      if (error) throw new BerthError(error.code, error.message);
      if (exitCode === undefined) continue;
      yield { type: "exit", exitCode };
      return;
    }
    throw new BerthError("unfinished", "The stream ended before the command did.");
  } finally {
    await release();
  }
}
