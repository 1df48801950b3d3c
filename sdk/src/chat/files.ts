import { bytesOf, toText } from "../bytes.js";
import { BerthError, query } from "../http.js";
import { type StreamOptions, reconnecting } from "../resume.js";
import type { Schemas } from "../types.js";
import { type ChatRoutes, segment } from "./routes.js";

/** A turn's number, 0 for the chat's start, the last that has finished, or the files as they are now. */
type AsOf = number | "latest" | "now";

/** What a patch covers. */
type DiffRange = {
  /** In place of `from` and `to`: one turn's own changes, with nothing that was written before it began. */
  turn?: number | "latest";
  from?: AsOf;
  to?: AsOf;
  path?: string;
};

/** The methods of a `Chat` for its files and their diffs. */
export class ChatFiles {
  readonly #routes: ChatRoutes;

  constructor(routes: ChatRoutes) {
    this.#routes = routes;
  }

  /**
   * A patch that `git apply` takes. A string cannot hold the changes to a text file that is not UTF-8, so for such a
   * patch it rejects with `not_utf8`. {@link diffBytes} takes any.
   */
  async diff(range: DiffRange = {}): Promise<string> {
    const patch = await this.diffBytes(range);
    try {
      return toText(patch, true);
    } catch (cause) {
      throw new BerthError("not_utf8", "The patch is not UTF-8, so a string would alter it. Use diffBytes.", { cause });
    }
  }

  /** A patch that `git apply` takes, byte for byte. */
  async diffBytes(range: DiffRange = {}): Promise<Uint8Array<ArrayBuffer>> {
    return bytesOf(await this.#routes.request("GET", `/diff${query(range)}`));
  }

  /** The files of a patch, with counts of their lines. It also works where the patch would be too large. */
  diffSummary(range: DiffRange = {}): Promise<Schemas["DiffSummary"]> {
    return this.#routes.call("GET", `/diff/summary${query(range)}`);
  }

  /** A directory, as it is now or as of a turn's end. */
  async listFiles(options: { turn?: AsOf; path?: string } = {}): Promise<Schemas["FileInfo"][]> {
    return (await this.#routes.call<Schemas["FileList"]>("GET", `/files${query(options)}`)).files;
  }

  /** A file below `/workspace`, as it is now or as of a turn's end. Its `etag` header is for {@link replaceFile}. */
  readFile(path: string, options: { turn?: AsOf } = {}): Promise<Response> {
    return this.#routes.request("GET", filePath(path) + query(options));
  }

  writeFile(path: string, content: BodyInit): Promise<void> {
    return this.#routes.call("PUT", filePath(path), { body: content });
  }

  /** Writes a file only if it still has this ETag, and returns its new one. Otherwise it rejects with `file_changed`. */
  replaceFile(path: string, content: BodyInit, etag: string): Promise<string> {
    return this.#writeIf(path, content, { "if-match": etag });
  }

  /** Writes a file only if there is none, and returns its ETag. Otherwise it rejects with `file_changed`. */
  createFile(path: string, content: BodyInit): Promise<string> {
    return this.#writeIf(path, content, { "if-none-match": "*" });
  }

  /**
   * Yields what changes below `/workspace`, but for what git ignores. A `reset` comes first, and whenever changes may
   * have been missed, as when a broken stream is opened again: list the files then.
   */
  followChanges(options: StreamOptions = {}): AsyncGenerator<Schemas["Changes"], void> {
    return reconnecting(() => this.#routes.followLines<Schemas["Changes"]>("/changes", options), options);
  }

  /** Deletes a file, a link or a directory, which must be empty unless `recursive` is set. */
  deleteFile(path: string, options: { recursive?: boolean } = {}): Promise<void> {
    return this.#routes.call("DELETE", filePath(path) + query(options));
  }

  /** Moves a file, a link or a directory. With `overwrite`, a file or a link may replace another. */
  renameFile(from: string, to: string, options: { overwrite?: boolean } = {}): Promise<void> {
    return this.#routes.call("POST", "/rename", { json: { from, to, ...options } });
  }

  /** Unpacks a tar, a gzipped tar or a zip into a directory. If it fails, nothing has changed. */
  writeArchive(archive: BodyInit, options: { path?: string; strip_top?: boolean } = {}): Promise<void> {
    return this.#routes.call("PUT", `/archive${query(options)}`, { body: archive });
  }

  /** A directory as an archive, with modes and links. `gitignore` leaves out what git ignores, and `.git`. */
  readArchive(
    options: { format?: "tar" | "tgz" | "zip"; path?: string; turn?: AsOf; gitignore?: boolean } = {},
  ): Promise<Response> {
    return this.#routes.request("GET", `/archive${query(options)}`);
  }

  /** Puts a file in `./uploads`, under a free name if that one is taken. Give its `path` to a message's `files`. */
  async upload(name: string, content: BodyInit): Promise<Schemas["FileInfo"]> {
    const list = await this.#routes.call<{ files: [Schemas["FileInfo"]] }>("POST", `/uploads${query({ name })}`, {
      body: content,
    });
    return list.files[0];
  }

  async #writeIf(path: string, body: BodyInit, headers: Record<string, string>): Promise<string> {
    return (await this.#routes.request("PUT", filePath(path), { body, headers })).headers.get("etag") ?? "";
  }
}

const filePath = (path: string): string => `/files/${segment(path)}`;
