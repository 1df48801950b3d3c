import { BerthError, type Connection, causeOf, openLines } from "./http.js";
import { type StreamOptions, reconnecting } from "./resume.js";
import type { Schemas } from "./types.js";

type Line = Schemas["BuildEvent"];

export interface BuildOptions {
  /** Cancels a build that `build` has started. Any other goes on, and only its following ends. */
  signal?: AbortSignal;
  /** Is shown each line of the log. */
  onLog?: (line: Line) => void;
}

export interface Built {
  snapshotId: string;
  cached: boolean;
}

export const buildPath = (id: string): string => `/v1/builds/${encodeURIComponent(id)}`;

export function openLog(connection: Connection, id: string, after: number, follow: boolean, signal?: AbortSignal) {
  return openLines<Line>(connection, "GET", `${buildPath(id)}/log?after=${after}&follow=${follow}`, { signal });
}

/** Yields a build's log to its end, from the stream that `first` opens, and from the stored log whenever that breaks. */
export async function* followLog(
  connection: Connection,
  first: () => Promise<AsyncIterable<Line>>,
  options: StreamOptions,
): AsyncGenerator<Line, void> {
  let id: string | undefined;
  let after = 0;
  const open = () => (id ? openLog(connection, id, after, true, options.signal) : first());
  for await (const line of reconnecting(open, options)) {
    if (line.id && id) continue; // Each stream begins with it.
    id ??= line.id;
    after = line.seq ?? after;
    yield line;
    if (line.type === "build.finished") return;
  }
}

/** Reads a log to its end, and returns the result or throws the failure. */
export async function outcomeOf(log: AsyncIterable<Line>, { signal, onLog }: BuildOptions): Promise<Built> {
  let last: Line | undefined;
  let cause: unknown = "the server closed the stream";
  try {
    for await (last of log) onLog?.(last);
  } catch (error) {
    if (!last && error instanceof BerthError) throw error; // a refusal
    cause = error;
  }
  signal?.throwIfAborted();
  if (last?.error) throw new BerthError(last.error.code, last.error.message);
  if (!last?.snapshot_id)
    throw new BerthError("unfinished", `The build's end was not seen: ${causeOf(cause)}`, { cause });
  return { snapshotId: last.snapshot_id, cached: last.cached === true };
}
