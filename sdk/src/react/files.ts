import { useCallback, useEffect, useState } from "react";
import { toText } from "../bytes.js";
import { BerthError } from "../http.js";
import type { Schemas } from "../types.js";
import { useLoaded, useTrigger } from "./live.js";
import { type Workspace, changesOf, useWorkspaceState } from "./workspace.js";

/** The most bytes of a file that are read as text. */
const maxText = 1024 * 1024;

export interface OpenFile {
  /** Undefined until it has been loaded, or if there is an error. */
  file: { text: string; etag: string } | undefined;
  /** Its code is `not_utf8` or `too_large` for a file that is no text to show. */
  error: Error | undefined;
  /**
   * Replaces the version that has `etag`, which is the one that the edit began from, and returns the new ETag. If the
   * file has changed since, it rejects with `file_changed`. It needs the scope `write`.
   */
  save: (text: string, etag: string) => Promise<string>;
}

/**
 * A directory's entries, kept fresh. For a tree, call it in each folder that is open: they share one stream. It needs
 * the scope `diffs`.
 */
export function useFiles(workspace: Workspace, dir = ""): { files?: Schemas["FileInfo"][]; error?: Error } {
  const list = useCallback(() => workspace.chat.listFiles({ path: dir || undefined }), [workspace, dir]);
  const { value, error } = useFresh(workspace, dir, list);
  return { files: value, error };
}

/** A text file, kept fresh. It needs the scope `diffs`. */
export function useFile(workspace: Workspace, path: string): OpenFile {
  const { chat } = workspace;
  const read = useCallback(async () => textOf(await chat.readFile(path), path), [chat, path]);
  const { value, error, reload } = useFresh(workspace, path, read);
  return { file: value, error, save: (text, etag) => chat.replaceFile(path, text, etag).finally(reload) };
}

/** Loads again when something at, above or below `path` changes. A turn's end stands in for changes to what git ignores. */
function useFresh<T>(workspace: Workspace, path: string, load: () => Promise<T>) {
  const { finishedSeq } = useWorkspaceState(workspace);
  const [changes, reload] = useTrigger();
  const [refusal, setRefusal] = useState<Error>();
  useEffect(() => {
    setRefusal(undefined);
    return changesOf(workspace).subscribe((update) => {
      if (update instanceof Error) setRefusal(update);
      else if (update.type === "reset" || update.changes?.some((change) => overlap(change.path, path))) reload();
    });
  }, [workspace, path]);
  const { value, error } = useLoaded(load, [changes, finishedSeq]);
  return { value, error: error ?? refusal, reload };
}

const contains = (dir: string, path: string): boolean => dir === "" || `${path}/`.startsWith(`${dir}/`);
const overlap = (a: string, b: string): boolean => contains(a, b) || contains(b, a);

async function textOf(response: Response, path: string): Promise<{ text: string; etag: string }> {
  if (Number(response.headers.get("content-length")) > maxText) {
    await response.body?.cancel();
    throw new BerthError("too_large", `${path} is too large to show.`);
  }
  const bytes = new Uint8Array(await response.arrayBuffer());
  try {
    return { text: toText(bytes, true), etag: response.headers.get("etag") ?? "" };
  } catch (cause) {
    throw new BerthError("not_utf8", `${path} is not a text file.`, { cause });
  }
}
