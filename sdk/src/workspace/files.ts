import { query } from "../http.js";
import { type StreamOptions, reconnecting } from "../resume.js";
import type { Schemas } from "../types.js";
import { type Routes, segment } from "./routes.js";

/** The files as they are now; or in a chat, a turn's number, 0 for its start, or the last that has finished. */
export type AsOf = number | "latest" | "now";

/** The methods of a `Workspace` for its files. */
export class Files {
  readonly #routes: Routes;

  constructor(routes: Routes) {
    this.#routes = routes;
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
