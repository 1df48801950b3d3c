// This keeps OpenCode from repeating a call that the gateway has given up. It would if the error's words suggest that, whatever the status.
import settings from "./settings.json";

const standIn = "berth: the model call has failed";
const retries = new Map(); // of its latest call, by session
let failure = standIn;

// retrying notes that a session is to repeat a call whose reply broke off, and reports whether it may.
export function retrying(session, attempt) {
  retries.set(session, attempt);
  return attempt <= settings.streamRetries;
}

export async function modelFetch(url, options) {
  const session = new Headers(options.headers).get("x-opencode-session-id");
  const attempt = retries.get(session) ?? 0;
  retries.delete(session);
  failure = "the model's replies keep breaking off";
  if (attempt <= settings.streamRetries) {
    const response = await fetch(url, options);
    if (response.ok) return response;
    failure = (await response.json().catch(() => null))?.error?.message ?? `status ${response.status}`;
  }
  return Response.json({ error: { message: standIn } }, { status: 400 });
}

// restoreError gives a message to berth the true error.
export function restoreError(message) {
  return message.error?.message?.includes(standIn) ? { id: message.id, error: { code: message.error.code, message: failure } } : message;
}
