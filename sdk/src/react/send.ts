import type { UseChatHelpers } from "@ai-sdk/react";
import type { UIMessage } from "ai";
import type { WhenBusy } from "../types.js";
import { type ApprovalResponse, answerApproval } from "./approvals.js";
import type { ChatConnection } from "./connection.js";
import { type Draft, postOf, turnFieldsOf } from "./post.js";
import { isSteered, splitAtSteers } from "./steers.js";

export interface SendHelpers {
  /** As `addToolApprovalResponse`. With `remember`, the answer holds for the same again in this chat. */
  answerApproval: (response: ApprovalResponse) => Promise<void>;
  /** Takes back a waiting message. If the agent has got it already, it rejects with `message_started`. */
  withdraw: (id: string) => Promise<void>;
  /** Takes back all that wait. Call it before `stop`, or the next one runs. */
  clearQueue: () => Promise<void>;
}

/** What sending needs of the hook, as it is at the time. */
interface Page<Message extends UIMessage> {
  chat: () => UseChatHelpers<Message>;
  options: () => { whenBusy?: WhenBusy; onError?: (error: Error) => void };
  runsCalls: () => boolean;
  dropCalls: () => void;
}

/**
 * The ways to send. While the agent works, `sendMessage` posts its message to the queue, as `when_busy` in its `body`
 * says, and resolves once berth has stored it.
 */
export function sendersOf<Message extends UIMessage>(
  connection: ChatConnection,
  page: Page<Message>,
): SendHelpers & Pick<UseChatHelpers<Message>, "sendMessage" | "regenerate"> {
  const { progress, queue } = connection;

  async function post(draft: Draft, whenBusy: WhenBusy = "queue", body?: object): Promise<void> {
    try {
      await queue.post(...postOf(draft, whenBusy), turnFieldsOf(body));
      if (whenBusy === "interrupt") page.dropCalls();
    } catch (error) {
      page.options().onError?.(error as Error);
    }
  }

  /** Starts a turn, or posts the message after all if berth turns out to be busy. */
  async function start(send: () => Promise<void>, whenBusy: WhenBusy | undefined, body?: object): Promise<void> {
    let posting: Promise<void> | undefined;
    const moveToQueue = (): void =>
      page.chat().setMessages((all) => {
        posting = post(all.at(-1)!, whenBusy, body);
        return all.slice(0, -1);
      });
    connection.ifBusy = whenBusy === "reject" ? undefined : moveToQueue;
    progress.responding = true;
    queue.hold();
    await send().catch((error: unknown) => {
      progress.responded(undefined);
      queue.release();
      throw error;
    });
    await posting;
  }

  /** useChat must know each message that the app is shown. A steered one that is redone becomes part of its turn's. */
  function prepareRewind(): void {
    connection.ifBusy = undefined;
    page.chat().setMessages((all) => {
      const messages = splitAtSteers(all);
      if (messages.some(isSteered)) progress.miss();
      return messages;
    });
  }

  return {
    sendMessage(message, request = {}) {
      const whenBusy = (request.body as { when_busy?: WhenBusy } | undefined)?.when_busy ?? page.options().whenBusy;
      const send = () => page.chat().sendMessage(message, request);
      if (message?.messageId != null) prepareRewind();
      if (!message || message.messageId != null) return send();
      const works = progress.responding || page.runsCalls() || queue.waiting.some(({ error }) => !error);
      // With no choice made, a message replaces a turn that only waits for a person, as it does for useChat.
      const waits = works || (whenBusy && progress.atCall);
      return waits ? post(message, whenBusy, request.body) : start(send, whenBusy, request.body);
    },
    regenerate(options) {
      prepareRewind();
      return page.chat().regenerate(options);
    },
    answerApproval: (response) => answerApproval(connection, page.chat().addToolApprovalResponse, response),
    withdraw: (id) => queue.withdraw(id),
    clearQueue: () => queue.clear(),
  };
}
