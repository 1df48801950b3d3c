// Says who is asking. An app with accounts would look at its own session here.
import { createHash, randomBytes } from "node:crypto";

/**
 * The visitor's id, which is a hash of their cookie. Only a GET gives a cookie to one who has none, so that another
 * site's form can do nothing.
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 */
export function visitorOf(request, response) {
  let secret = /(?:^|; )builder_visitor=([\w-]+)/.exec(request.headers.cookie ?? "")?.[1];
  if (!secret && request.method === "GET") {
    secret = randomBytes(32).toString("base64url");
    response.setHeader("set-cookie", `builder_visitor=${secret}; HttpOnly; SameSite=Strict; Path=/; Max-Age=2592000`);
  }
  return secret && createHash("sha256").update(secret).digest("hex");
}
