import { BerthError } from "../http.js";

/** A chat token, as the app's backend passes it on. */
export type TokenReply = string | { token: string; expires_at?: string };

type GetToken = () => TokenReply | PromiseLike<TokenReply>;

/** How many milliseconds from now to renew something, with a fifth of its time to spare. */
export const renewalDelay = (expiresAt: string): number => 0.8 * (Date.parse(expiresAt) - Date.now());

/** Keeps a chat token until it is about to expire. */
export class TokenCache {
  #token: Promise<string> | undefined;
  /** The function that gave the token. A different one may be for a different user. */
  #source: GetToken | undefined;
  #renewAt = Infinity;

  constructor(private readonly currentSource: () => GetToken) {}

  get(): Promise<string> {
    const getToken = this.currentSource();
    if (this.#token && this.#source === getToken && Date.now() < this.#renewAt) return this.#token;
    [this.#source, this.#renewAt] = [getToken, Infinity];
    this.#token = Promise.resolve(getToken()).then((reply) => {
      if (typeof reply === "string") return reply;
      if (typeof (reply as { token?: unknown } | null)?.token !== "string") {
        throw new BerthError("no_token", `getToken gave no token, but ${JSON.stringify(reply)}`, { status: 403 });
      }
      if (reply.expires_at) this.#renewAt = Date.now() + renewalDelay(reply.expires_at);
      return reply.token;
    });
    this.#token.catch(() => this.drop());
    return this.#token;
  }

  drop(): void {
    this.#token = undefined;
  }
}
