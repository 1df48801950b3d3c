import type { UIMessage } from "ai";
import { BerthError } from "../http.js";
import type { ChatEvent, Schemas } from "../types.js";
import type { ChatConnection } from "./connection.js";

export interface ContextHelpers {
  /** How full the model's context is, as of the last turn that berth's own route has shown. */
  context: Schemas["Context"] | undefined;
  /** Has the CLI put a summary in place of its history, and resolves when it has. `messages` stay as they are. */
  compact: () => Promise<void>;
}

export const contextOf = (messages: UIMessage[]): Schemas["Context"] | undefined =>
  messages
    .map(({ metadata }) => (metadata as Partial<Schemas["TurnFinished"]> | undefined)?.context)
    .filter(Boolean)
    .at(-1);

export async function compact(connection: ChatConnection): Promise<void> {
  for await (const event of await connection.tab.lines<ChatEvent>("POST", "/compact", { json: {} })) {
    if (event.type !== "turn.finished") continue;
    if (event.status === "completed") return;
    throw new BerthError(event.error?.code ?? "cancelled", event.error?.message ?? "The compaction was cancelled.");
  }
  throw new BerthError("unfinished", "The stream was cut before the compaction had ended.");
}
