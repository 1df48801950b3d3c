import { type Connection, type RequestOptions, call, openLines, request } from "../http.js";
import type { StreamOptions } from "../resume.js";
import { isBusy, retry } from "../retry.js";

/** Makes requests to the paths below one chat's or one sandbox's. */
export class Routes {
  constructor(
    readonly connection: Connection,
    readonly base: string,
  ) {}

  call<T>(method: string, path: string, options?: RequestOptions): Promise<T> {
    return call(this.connection, method, this.base + path, options);
  }

  request(method: string, path: string, options?: RequestOptions): Promise<Response> {
    return request(this.connection, method, this.base + path, options);
  }

  openLines<T>(method: string, path: string, options?: RequestOptions): Promise<AsyncGenerator<T, void>> {
    return openLines(this.connection, method, this.base + path, options);
  }

  /** Gets a stream of lines, and waits out a rate limit. */
  followLines<T>(path: string, options: StreamOptions): Promise<AsyncGenerator<T, void>> {
    return retry(() => this.openLines<T>("GET", path, { signal: options.signal }), isBusy, options);
  }
}

/** A name as one segment of a URL: `fetch` would resolve a ".." among several, and leave these routes. */
export const segment = (name: string): string => encodeURIComponent(name.replace(/^\.\.?$/, "$&/"));
