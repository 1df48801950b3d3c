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

const sandboxApi = /^https:\/\/(?:vercel\.com\/api|api\.vercel\.com)(\/v\d+\/(?:sandboxes|drives)(?:[/?].*)?)$/;
const portHost = /^(sb-\d+-[a-z2-7]{52})\.(.+)$/;

/**
 * Returns a `fetch` that takes the calls of `@vercel/sandbox` to berth. Give it to the SDK as its `fetch` option; before
 * version 5 it may also be the global one. It also reaches a `portUrl` that is below `localhost`.
 *
 * The SDK makes no call without Vercel's credentials. So this also sets `VERCEL_OIDC_TOKEN`, if that is unset or has expired,
 * to a placeholder. Node.js refuses to send that, so a call that lacks this `fetch` fails without reaching Vercel.
 */
export function berthFetch({ otherwise, ...options }: BerthFetchOptions = {}): typeof fetch {
  const connection = withDefaults(options);
  const base = baseOf(connection);
  const send = fetch; // It may be replaced by what this returns.
  const env = (globalThis as { process?: { env: Record<string, string | undefined> } }).process?.env;
  if (env && !isUsable(env.VERCEL_OIDC_TOKEN)) env.VERCEL_OIDC_TOKEN = placeholder();

  return async (input, init) => {
    const from = input instanceof Request ? input : undefined;
    const { href, host, hostname, pathname, search } = new URL(from?.url ?? (input as string | URL));
    const path = sandboxApi.exec(href)?.[1];
    if (path === undefined) {
      const [, label, domain] = portHost.exec(hostname) ?? [];
      if (domain === "vercel.run") throw new BerthError("not_berth", "domain(port) is Vercel's. Use portUrl instead.");
      if (domain?.split(".").at(-1) === "localhost") {
        const local = `${base}/ports/${label}${pathname}${search}`; // Many resolvers know no name below localhost.
        return send(from ? new Request(local, from) : local, init);
      }
      if (href.startsWith(`${base}/`)) return send(input, init);
      if (otherwise) return otherwise(input, init);
      throw new BerthError(
        "not_berth",
        `berthFetch sends nothing to ${host}. To let that through, give it "otherwise".`,
      );
    }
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
    return response.ok || !pathname.endsWith("/fs/read") ? response : failedRead(response, path.startsWith("/v1/"));
  };
}

/**
 * Returns the public URL of one of a sandbox's `ports`, with no slash at its end. It takes the place of
 * `sandbox.domain(port)`, which always names Vercel's domain. It takes a `Sandbox` or a `Session` of any version.
 */
export function portUrl(sandbox: { routes: readonly { port: number; url: string }[] }, port: number): string {
  const route = sandbox.routes.find((each) => each.port === port);
  if (!route) throw new RangeError(`Port ${port} is not among the sandbox's ports.`);
  return route.url;
}

/**
 * The SDK takes any 404 for a missing file, so the others become 400. Version 1 also takes an error's body for the file's
 * content, so there reading it fails.
 */
async function failedRead(response: Response, isVersion1: boolean): Promise<Response> {
  const { status, headers } = response;
  const { error } = (await response.json().catch(() => ({}))) as { error?: { code: string; message: string } };
  if (error?.code === "file_not_found") return new Response(null, { status });
  const cause = new BerthError(error?.code ?? "not_berth", error?.message ?? `The read got ${status}.`, { status });
  const body = isVersion1
    ? new ReadableStream({ pull: (controller) => controller.error(cause) }, { highWaterMark: 0 })
    : JSON.stringify({ error });
  return new Response(body, { status: status === 404 ? 400 : status, headers });
}

function isUsable(token = ""): boolean {
  try {
    const { exp } = JSON.parse(new TextDecoder().decode(fromBase64(token.split(".")[1] ?? ""))) as { exp: number };
    return exp * 1000 > Date.now();
  } catch {
    return false;
  }
}

/**
 * Has the shape of a token of Vercel's, and does not expire. `Headers` takes its last character, so a wrapper around
 * `fetch` can pass it on, but Node.js refuses it before it connects.
 */
function placeholder(): string {
  const claims = { owner_id: "berth", project_id: "berth", exp: 32_503_680_000 };
  const part = (value: object): string => toBase64(new TextEncoder().encode(JSON.stringify(value))).replace(/=/g, "");
  return `${part({ alg: "none" })}.${part(claims)}.berth\x7f`;
}
