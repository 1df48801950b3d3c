"use client";

import { type UseChatHelpers, useChat } from "@ai-sdk/react";
import { type ChatInit, type ChatTransport, DefaultChatTransport, type UIMessage } from "ai";
import { useCallback, useEffect, useMemo, useRef, useState } from "react";
import { browserTools } from "../browser/tools.js";
import type { PageOptions } from "../browser/types.js";
import { causeOf } from "../http.js";
import { pause } from "../resume.js";
import { Session, type SessionOptions } from "./session.js";

export type { TokenReply } from "./session.js";

export interface UseBerthChatOptions<Message extends UIMessage = UIMessage>
  extends SessionOptions, Pick<ChatInit<Message>, "onError" | "onFinish" | "onData"> {
  /** What the agent may read and fill. */
  page?: PageOptions;
  /** The client tools, by name. What one throws reaches the agent. */
  tools?: Record<string, (input: never, call: { id: string }) => unknown>;
  /** A route of the app's own to send messages to, which calls `streamText` with this chat's id. */
  api?: string;
  /** The least time between renders while text streams, in milliseconds. By default 50. */
  throttle?: number;
}

export interface UseBerthChatHelpers<Message extends UIMessage = UIMessage> extends UseChatHelpers<Message> {
  /** The stored conversation has yet to arrive. */
  loading: boolean;
}

/**
 * `useChat` on a berth chat. It loads the conversation and takes up a running turn, runs the browser's tools and the
 * app's, sends approvals, keeps the token fresh, and has a `stop` that cancels the turn.
 */
export function useBerthChat<Message extends UIMessage = UIMessage>(
  options: UseBerthChatOptions<Message>,
): UseBerthChatHelpers<Message> {
  const { chatId, api } = options;
  const latest = useRef(options);
  useEffect(() => void (latest.current = options));
  const session = useMemo(() => new Session(chatId, () => latest.current), [chatId]);
  const transport = useMemo(() => transportOf<Message>(session, api), [session, api]);
  const [loaded, setLoaded] = useState<{ session: Session; error?: Error }>();
  const stopped = useRef(false);
  const responses = useRef(0); // that have ended

  const chat: UseChatHelpers<Message> = useChat<Message>({
    id: chatId,
    transport,
    experimental_throttle: options.throttle ?? 50,
    onData: (part) => latest.current.onData?.(part),
    onError: (error) => latest.current.onError?.(error),
    onFinish(result) {
      responses.current++;
      latest.current.onFinish?.(result);
    },
    sendAutomaticallyWhen: ({ messages }) => !stopped.current && isAnswered(messages.at(-1)),
    onToolCall({ toolCall: { toolName, toolCallId, input, dynamic } }) {
      if (dynamic) return; // It runs in the sandbox.
      const { page, tools } = latest.current;
      const handlers: NonNullable<typeof tools> = { ...browserTools(page), ...tools };
      if (!Object.hasOwn(handlers, toolName)) return void awaitOthers(toolCallId).catch(() => undefined);
      const add = (result: object) => helpers.current.addToolOutput({ tool: toolName, toolCallId, ...result } as never);
      // Not awaited: useChat takes an output only after this has returned.
      void new Promise((resolve) => resolve(handlers[toolName]?.(input as never, { id: toolCallId }))).then(
        (output) => add({ output: output ?? null }),
        (error: unknown) =>
          add({ state: "output-error", errorText: error instanceof Error ? error.message : causeOf(error) }),
      );
    },
  });
  const helpers = useRef(chat);
  useEffect(() => void (helpers.current = chat));
  const active = useRef<Session>(undefined);

  /** The backend runs this tool, or the app adds its output. If neither tells this page, it catches up by itself. */
  async function awaitOthers(id: string): Promise<void> {
    const open = (): boolean =>
      active.current === session &&
      questionsOf(helpers.current.messages.at(-1)).some((part) => part.toolCallId === id && isOpen(part));
    await session.whilePending(id, open);
    if (!open() || helpers.current.status !== "ready") return;
    helpers.current.setMessages(await session.history());
    if (session.resumeAfter !== undefined) await helpers.current.resumeStream();
  }

  useEffect(() => {
    browserTools(); // From now on it notices a password that is shown.
    const life = new AbortController();
    active.current = session;
    session.history<Message>(life.signal).then(
      (messages) => {
        if (life.signal.aborted) return;
        helpers.current.setMessages((sent) => [
          ...messages.filter(({ id }) => !sent.some((m) => m.id === id)),
          ...sent,
        ]);
        setLoaded({ session });
        if (session.resumeAfter !== undefined && helpers.current.status === "ready")
          void helpers.current.resumeStream();
      },
      (error: Error) => {
        if (life.signal.aborted) return;
        setLoaded({ session, error });
        latest.current.onError?.(error);
      },
    );
    return () => {
      active.current = undefined;
      life.abort();
    };
  }, [session]);

  const stop = useCallback(async () => {
    stopped.current = true;
    try {
      // The stream then ends by itself, with all that was said. Until it does, its turn may have yet to start.
      const [before, deadline] = [responses.current, Date.now() + 10_000];
      const busy = (): boolean =>
        responses.current === before && /^(submitted|streaming)$/.test(helpers.current.status);
      for (await session.cancel(); busy(); await pause(100)) {
        await (Date.now() < deadline ? session.cancel() : helpers.current.stop());
      }
      const last = helpers.current.messages.at(-1);
      if (last && isWaiting(last)) helpers.current.setMessages(await session.history());
    } finally {
      stopped.current = false;
    }
  }, [session]);

  const current = loaded?.session === session ? loaded : undefined;
  return {
    ...chat,
    stop,
    loading: !current,
    error: chat.error ?? (chat.messages.length > 0 ? undefined : current?.error),
  };
}

function transportOf<Message extends UIMessage>(session: Session, api: string | undefined): ChatTransport<Message> {
  const direct = new DefaultChatTransport<Message>({
    fetch: (_, init = {}) => session.fetch(init),
    // berth has the rest.
    prepareSendMessagesRequest: ({ id, trigger, messageId, messages, body }) => ({
      body: { ...body, id, trigger, messageId, messages: messages.slice(-1) },
    }),
  });
  if (api === undefined) return direct;
  const own = new DefaultChatTransport<Message>({ api });
  return {
    sendMessages(request) {
      const { trigger, messageId, messages } = request;
      const last = messages.at(-1);
      // Only berth's own route can rewind.
      if (trigger === "regenerate-message" || (last?.role === "user" && last.id === messageId))
        return direct.sendMessages(request);
      return own.sendMessages({
        ...request,
        messages: messages.map((message) => forProvider(message, message === last)),
      });
    },
    reconnectToStream: (request) => direct.reconnectToStream(request),
  };
}

/**
 * streamText would download earlier files again, which berth has. And it would try to run a command that needs approval,
 * since berth's own stream shows that as the page's.
 */
const forProvider = <Message extends UIMessage>(message: Message, last: boolean): Message => ({
  ...message,
  parts: message.parts.map((part) => {
    if (part.type === "file" && !last) return { type: "text", text: `[Attached: ${part.filename ?? part.mediaType}]` };
    return part.type === "dynamic-tool" ? { ...part, providerExecuted: true } : part;
  }),
});

interface ToolPart {
  toolCallId: string;
  state: string;
  providerExecuted?: boolean;
}

/** The parts of a message's last step that are for the page to answer. */
function questionsOf(message: UIMessage | undefined): ToolPart[] {
  const parts = message?.role === "assistant" ? message.parts : [];
  return (parts.slice(parts.map((part) => part.type).lastIndexOf("step-start") + 1) as Partial<ToolPart>[]).filter(
    (part): part is ToolPart => !!part.toolCallId && (!part.providerExecuted || !!part.state?.startsWith("approval-")),
  );
}

const isOpen = ({ state }: ToolPart): boolean => !/^(output-available|output-error|approval-responded)$/.test(state);

function isAnswered(message: UIMessage | undefined): boolean {
  const questions = questionsOf(message);
  return questions.length > 0 && !questions.some(isOpen);
}

const isWaiting = (message: UIMessage): boolean => questionsOf(message).length > 0;
