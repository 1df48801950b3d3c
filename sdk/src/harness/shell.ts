import type { HarnessV1NetworkSandboxSession } from "@ai-sdk/harness";
import { bytesOf, toText } from "../bytes.js";
import { BerthError } from "../http.js";
import type { Sandbox } from "../sandbox.js";
import { spawnDetached } from "./spawn.js";

/** Node's, for the encodings that the harness names. */
declare const Buffer: {
  from(data: string | Uint8Array, encoding?: string): Uint8Array & { toString(encoding?: string): string };
};

/** The part of a session that tools get: commands and files. */
export type Shell = ReturnType<HarnessV1NetworkSandboxSession["restricted"]>;

export const workingDirectory = "/workspace";

// Files go through commands, since the API's own routes reach only the workspace.
const noFile = 44;
const read = `[ -e "$1" ] || exit ${noFile}; cat < "$1"`;
const write = `mkdir -p -- "$(dirname -- "$1")" && cat > "$1"`;

export function shellOf(sandbox: () => Promise<Sandbox>): Shell {
  async function onFile(script: string, file: { path: string; abortSignal?: AbortSignal }, stdin?: Blob) {
    const command = { cmd: "sh", args: ["-c", script, "sh", file.path] };
    const { exitCode, stdout, stderr } = await (
      await sandbox()
    ).execBytes(command, { stdin, signal: file.abortSignal });
    if (exitCode !== 0 && exitCode !== noFile) throw new BerthError("file_error", toText(stderr).trim());
    return exitCode === 0 ? stdout : null;
  }
  const writeBinaryFile: Shell["writeBinaryFile"] = async (file) =>
    void (await onFile(write, file, new Blob([new Uint8Array(file.content)])));

  return {
    description: `A Linux sandbox, in which commands run in bash. Relative paths begin at ${workingDirectory}.`,
    run: async ({ command, workingDirectory: cwd, env, abortSignal: signal }) =>
      (await sandbox()).exec({ cmd: "bash", args: ["-c", command], cwd, env }, { signal }),
    spawn: async (options) => spawnDetached(await sandbox(), options),
    readBinaryFile: (file) => onFile(read, file),
    async readFile(file) {
      const content = await onFile(read, file);
      return content && new Blob([content]).stream();
    },
    async readTextFile({ encoding, startLine = 1, endLine, ...file }) {
      const content = await onFile(read, file);
      return content && linesOf(Buffer.from(content).toString(encoding), startLine, endLine);
    },
    writeBinaryFile,
    // It is read whole first, so that a stream that fails leaves the old file.
    writeFile: async (file) => writeBinaryFile({ ...file, content: await bytesOf(new Response(file.content)) }),
    writeTextFile: async (file) => writeBinaryFile({ ...file, content: Buffer.from(file.content, file.encoding) }),
  };
}

/** Returns lines `first` to `last`, counted from 1, without the line break after them. */
function linesOf(text: string, first: number, last = Infinity): string {
  const linesAndBreaks = text.split(/(\r\n|\n|\r)/);
  return linesAndBreaks.slice(2 * Math.max(first - 1, 0), Math.max(2 * last - 1, 0)).join("");
}
