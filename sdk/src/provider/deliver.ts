import type { LanguageModelV3FilePart } from "@ai-sdk/provider";
import type { Chat, Post } from "../chat.js";
import { BerthError } from "../http.js";
import type { StreamOptions } from "../resume.js";
import { type Configured, deleteIfUnused } from "./configure.js";
import { attach, removeUploads } from "./files.js";
import { type Turn, send } from "./turn.js";

/** Sends a message with its files. If it is refused, what was uploaded or made for it is removed. */
export async function deliver(
  chat: Chat,
  message: Post,
  parts: LanguageModelV3FilePart[],
  { info, made }: Configured,
  options: StreamOptions,
): Promise<Turn> {
  const uploaded: string[] = [];
  let sent = false;
  try {
    const files = await attach(chat, parts, uploaded);
    sent = true;
    const turn = await send(chat, files.length > 0 ? { ...message, files } : message, info, options);
    // A repeat gets the earlier turn, which has its own copies.
    await removeUploads(
      chat,
      uploaded.filter((path) => !turn.files?.includes(path)),
    );
    return turn;
  } catch (error) {
    const code = error instanceof BerthError && error.status !== undefined ? error.code : "not_berth";
    if (sent && code === "not_berth") throw error; // With no reply from berth, the turn may have started.
    await removeUploads(chat, uploaded);
    if (made && code !== "turn_running" && code !== "cancelled") await deleteIfUnused(chat).catch(() => undefined);
    throw error;
  }
}
