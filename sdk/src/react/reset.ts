import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport } from "ai";

const probe = [
  { type: "start-step" },
  { type: "text-start", id: "text" },
  { type: "text-end", id: "text" },
  { type: "reset-step" },
];

/**
 * Whether the app's AI SDK acts on the chunk `reset-step`. It is tried in memory, since the transport that checks a chunk
 * and the chat that applies it can come from two versions of `ai`.
 */
async function supportsReset(): Promise<boolean> {
  const body = probe.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
  const chat = new Chat({ transport: new DefaultChatTransport({ fetch: () => Promise.resolve(new Response(body)) }) });
  await chat.sendMessage({ text: "" });
  return (
    !chat.error &&
    chat.lastMessage?.role === "assistant" &&
    chat.lastMessage.parts.every((part) => part.type !== "text")
  );
}

let supported: Promise<boolean> | undefined;

/** Asks berth to retract a reply that was interrupted, if the AI SDK can. */
export async function resetHeaders(): Promise<Record<string, string>> {
  return (await (supported ??= supportsReset().catch(() => false))) ? { "berth-reset-step": "true" } : {};
}
