import { fromBase64, toBase64, toText } from "./bytes.js";
import { BerthError } from "./http.js";
import type { Schemas } from "./types.js";

export type WebhookPayload = Schemas["WebhookPayload"];

/** Those of a `Request`, or of a request to Node's own server. */
export type WebhookHeaders = Pick<Headers, "get"> | Record<string, string | string[] | undefined>;

/** How far a request's timestamp may be from now. It bounds the time in which one can be replayed. */
const toleranceMs = 5 * 60_000;

function header(headers: WebhookHeaders, name: string): string {
  if (typeof headers.get === "function") return headers.get(name) ?? "";
  return String(Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1] ?? "");
}

async function keyOf(secret: string): Promise<CryptoKey> {
  try {
    const bytes = fromBase64(secret.trim().replace(/^whsec_/, ""));
    if (bytes.length === 0) throw new Error("It is empty.");
    return await crypto.subtle.importKey("raw", bytes, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  } catch (cause) {
    throw new TypeError("The webhook's secret must be whsec_ and then base64.", { cause });
  }
}

/** Takes a time that does not depend on where the two differ. */
function same(given: string, wanted: string): boolean {
  let difference = given.length ^ wanted.length;
  for (let i = 0; i < wanted.length; i++) difference |= given.charCodeAt(i) ^ wanted.charCodeAt(i);
  return difference === 0;
}

/**
 * Returns the payload of a request to a webhook, if the request was signed with its secret within the last five
 * minutes. Otherwise it throws a {@link BerthError} with the code `bad_signature`. A delivery can come twice, with the
 * same `webhook-id` header.
 *
 * @param body - As it came, and not parsed.
 */
export async function verifyWebhook(
  secret: string,
  headers: WebhookHeaders,
  body: string | Uint8Array,
): Promise<WebhookPayload> {
  if (typeof body !== "string" && !ArrayBuffer.isView(body)) {
    throw new TypeError("verifyWebhook needs the body as it came, as a string or bytes, and not parsed.");
  }
  const text = typeof body === "string" ? body : toText(body);
  const timestamp = header(headers, "webhook-timestamp");
  const signed = new TextEncoder().encode(`${header(headers, "webhook-id")}.${timestamp}.${text}`);
  const wanted = `v1,${toBase64(new Uint8Array(await crypto.subtle.sign("HMAC", await keyOf(secret), signed)))}`;
  const signatures = header(headers, "webhook-signature").split(" ");
  if (!signatures.some((given) => same(given, wanted))) {
    throw new BerthError("bad_signature", "The request's webhook-signature is missing or wrong.");
  }
  if (!(Math.abs(Date.now() - 1000 * Number(timestamp)) <= toleranceMs)) {
    throw new BerthError("bad_signature", "The request's webhook-timestamp is over five minutes from now.");
  }
  return JSON.parse(text) as WebhookPayload;
}
