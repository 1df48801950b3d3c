import type { UseChatHelpers } from "@ai-sdk/react";
import type { UIMessage } from "ai";
import { failsWith } from "../http.js";
import type { ChatConnection } from "./connection.js";

type Respond = UseChatHelpers<UIMessage>["addToolApprovalResponse"];

export type ApprovalResponse = Parameters<Respond>[0] & {
  /** The answer also holds for the same command, path or tool again in this chat. */
  remember?: boolean;
};

/**
 * Answers an approval. useChat's message has no place for `remember`, so such an answer goes to berth first, where
 * the first answer holds. If berth refuses it, this rejects, and the approval still waits.
 */
export async function answerApproval(
  connection: ChatConnection,
  respond: Respond,
  { remember, ...response }: ApprovalResponse,
): Promise<void> {
  if (remember) {
    const { id, approved, reason } = response;
    const json = { approved, remember, error: approved ? undefined : reason };
    await connection.answerOwn(id, json).catch(failsWith("call_ended"));
  }
  if (!connection.closed) await respond(response);
}
