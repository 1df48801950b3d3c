import { BerthClient } from "berth-sdk";
import { agent } from "@/lib/agent";
import type { Session } from "@/lib/session";
import { failure, newChatId, unless, visitorsChatId } from "@/lib/visitor";

/** Makes the visitor's chat if need be, and a token with which the page reaches it at berth. */
export async function POST(): Promise<Response> {
  const baseUrl = process.env.BERTH_URL || "http://127.0.0.1:8470";
  const client = new BerthClient({ baseUrl });
  const chatId = (await visitorsChatId()) ?? (await newChatId());
  try {
    await agent.prepare();
    await client
      .newChat({ id: chatId, cli: agent.type, snapshot_id: agent.snapshotId, tools: { browser: true } })
      .catch(unless("chat_exists"));
    const [token, { scripted }] = await Promise.all([client.chat(chatId).newToken(), client.server()]);
    return Response.json({ baseUrl, chatId, scripted, ...token } satisfies Session);
  } catch (error) {
    return failure(error);
  }
}
