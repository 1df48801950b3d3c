import { fromBase64, toBase64 } from "./bytes.js";
import { withDefaults } from "./client.js";
import { BerthError, baseOf, causeOf } from "./http.js";

export interface BerthFetchOptions {
  /** berth's origin. By default, `BERTH_URL`. */
  baseUrl?: string;
  /** berth's API key. `BERTH_TOKEN` stands in only if this property is absent. */
  token?: string;
  /** Takes the requests that are neither the SDK's nor for berth. With none, they are refused. */
  otherwise?: typeof fetch;
}

const sandboxApi = /^https:\/\/(?:vercel\.com\/api|api\.vercel\.com)(\/v\d+\/sandboxes(?:[/?].*)?)$/;

/**
 * Returns a `fetch` that takes the calls of `@vercel/sandbox` to berth. Give it to the SDK, or make it the global one.
 *
 * The SDK makes no call without Vercel's credentials. So this also sets `VERCEL_OIDC_TOKEN`, if that is unset or has expired,
 * to a placeholder that opens nothing.
 */
export function berthFetch({ otherwise, ...options }: BerthFetchOptions = {}): typeof fetch {
  const connection = withDefaults(options);
  const base = baseOf(connection);
  const send = fetch; // It may be replaced by what this returns.
  const env = (globalThis as { process?: { env: Record<string, string | undefined> } }).process?.env;
  if (env && !isUsable(env.VERCEL_OIDC_TOKEN)) env.VERCEL_OIDC_TOKEN = placeholder();

  return async (input, init) => {
    const { href, host } = new URL(input instanceof Request ? input.url : input);
    const path = sandboxApi.exec(href)?.[1];
    if (path === undefined) {
      if (href.startsWith(`${base}/`)) return send(input, init);
      if (otherwise) return otherwise(input, init);
      throw new BerthError(
        "not_berth",
        `berthFetch sends nothing to ${host}. To let that through, give it "otherwise".`,
      );
    }
    const from = input instanceof Request ? input : undefined;
    const { method = from?.method, signal = from?.signal } = init ?? {};
    const body = init?.body ?? (from?.body && (await from.arrayBuffer()));
    const headers = new Headers(init?.headers ?? from?.headers);
    if (connection.token) headers.set("authorization", `Bearer ${connection.token as string}`);
    else headers.delete("authorization"); // It is Vercel's.
    const response = await send(`${base}/vercel${path}`, { method, headers, body, signal, redirect: "error" }).catch(
      (cause: unknown) => {
        signal?.throwIfAborted();
        throw new BerthError("unreachable", `berth cannot be reached at ${base}: ${causeOf(cause)}`, { cause });
      },
    );
    return response.ok || !/\/fs\/read(\?|$)/.test(path) ? response : failedRead(response);
  };
}

/** The SDK takes a 404 for a missing file, and any other error's body for the file's content. This makes reading it fail. */
async function failedRead(response: Response): Promise<Response> {
  const { status } = response;
  const { error } = (await response.json().catch(() => ({}))) as { error?: { code: string; message: string } };
  if (error?.code === "file_not_found") return new Response(null, { status });
  const cause = new BerthError(error?.code ?? "not_berth", error?.message ?? `The read got ${status}.`, { status });
  const body = new ReadableStream({ pull: (controller) => controller.error(cause) }, { highWaterMark: 0 });
  return new Response(body, { status: status === 404 ? 400 : status, headers: response.headers });
}

function isUsable(token = ""): boolean {
  try {
    const { exp } = JSON.parse(new TextDecoder().decode(fromBase64(token.split(".")[1] ?? ""))) as { exp: number };
    return exp * 1000 > Date.now();
  } catch {
    return false;
  }
}

/** Has the shape of a token of Vercel's, and does not expire. */
function placeholder(): string {
  const claims = { owner_id: "berth", project_id: "berth", exp: 32_503_680_000 };
  const part = (value: object): string => toBase64(new TextEncoder().encode(JSON.stringify(value))).replace(/=/g, "");
  return `${part({ alg: "none" })}.${part(claims)}.berth`;
}
