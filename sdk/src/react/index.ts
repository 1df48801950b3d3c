"use client";

import { type UseChatHelpers, useChat } from "@ai-sdk/react";
import type { ChatInit, UIMessage } from "ai";
import { useCallback, useEffect, useMemo, useRef, useState } from "react";
import { browserTools } from "../browser/tools.js";
import type { PageOptions } from "../browser/types.js";
import { causeOf } from "../http.js";
import { pause } from "../retry.js";
import { ChatConnection, type ChatConnectionOptions } from "./connection.js";
import { isAnswered, isPending, clientCallsOf } from "./calls.js";
import { resetHeaders } from "./reset.js";
import { transportOf } from "./transport.js";

export type { TokenReply } from "./connection.js";

export interface UseBerthChatOptions<Message extends UIMessage = UIMessage>
  extends ChatConnectionOptions, Pick<ChatInit<Message>, "onError" | "onFinish" | "onData"> {
  /** Who is signed in to the app. When it changes, the hook drops the token and the conversation, and loads them anew. */
  user?: string | number | null;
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
 * `useChat` on a berth chat. It loads the conversation and resumes a running turn, runs the browser's tools and the
 * app's, sends approvals, keeps the token fresh, and has a `stop` that cancels the turn.
 */
export function useBerthChat<Message extends UIMessage = UIMessage>(
  options: UseBerthChatOptions<Message>,
): UseBerthChatHelpers<Message> {
  const { chatId, api } = options;
  const identity = JSON.stringify([options.baseUrl, options.user]); // Two tenants may choose the same chat id.
  const connection = useMemo(() => new ChatConnection(options), [identity, chatId]);
  const latest = useRef(options);
  useEffect(() => void (latest.current = connection.options = options));
  const transport = useMemo(() => transportOf<Message>(connection, api, resetHeaders), [connection, api]);
  const [loaded, setLoaded] = useState<{ connection: ChatConnection; error?: Error }>();
  const [ownCalls, setOwnCalls] = useState<string[]>([]); // ids of calls that this page handles, until the agent has their results
  const stopped = useRef(false);
  const responses = useRef(0); // how many have ended

  const chat: UseChatHelpers<Message> = useChat<Message>({
    id: identity + chatId,
    transport,
    experimental_throttle: options.throttle ?? 50,
    onData: (part) => latest.current.onData?.(part),
    onError: (error) => latest.current.onError?.(error),
    onFinish(result) {
      responses.current++;
      const asked = result.isAbort || result.isError ? [] : clientCallsOf(result.message);
      setOwnCalls((ids) => ids.filter((id) => asked.some((part) => part.toolCallId === id)));
      latest.current.onFinish?.(result);
    },
    sendAutomaticallyWhen: ({ messages }) => !stopped.current && isAnswered(messages.at(-1)),
    onToolCall({ toolCall: { toolName, toolCallId, input, dynamic } }) {
      if (dynamic) return; // It runs in the sandbox.
      const { page, tools } = latest.current;
      const handlers: NonNullable<typeof tools> = { ...browserTools(page), ...tools };
      if (!Object.hasOwn(handlers, toolName)) return void awaitOthers(toolCallId).catch(() => undefined);
      setOwnCalls((ids) => [...ids, toolCallId]);
      const add = (result: object) =>
        connection.closed || helpers.current.addToolOutput({ tool: toolName, toolCallId, ...result } as never);
      // Not awaited: useChat takes an output only after this has returned.
      void new Promise((resolve) => resolve(handlers[toolName]?.(input as never, { id: toolCallId }))).then(
        (output) => add({ output: output ?? null }),
        (error: unknown) =>
          add({ state: "output-error", errorText: error instanceof Error ? error.message : causeOf(error) }),
      );
    },
  });
  const helpers = useRef(chat);
  const shown = useRef({ identity, connection });
  useEffect(() => {
    if (shown.current.connection !== connection) shown.current.connection.close();
    if (shown.current.identity !== identity) void helpers.current.stop(); // a reply that comes through `api`
    [shown.current, helpers.current] = [{ identity, connection }, chat];
  });
  const active = useRef<ChatConnection>(undefined);

  async function reload(): Promise<void> {
    const messages = await connection.history<Message>();
    if (!connection.closed) helpers.current.setMessages(messages);
  }

  /** The backend runs this tool, or the app adds its output. If neither tells this page, it catches up by itself. */
  async function awaitOthers(id: string): Promise<void> {
    const open = (): boolean =>
      active.current === connection &&
      clientCallsOf(helpers.current.messages.at(-1)).some((part) => part.toolCallId === id && isPending(part));
    await connection.whilePending(id, open);
    if (!open() || helpers.current.status !== "ready") return;
    await reload();
    if (!connection.closed && connection.resumeAfter !== undefined) await helpers.current.resumeStream();
  }

  useEffect(() => {
    browserTools(); // From now on it notices a password that is shown.
    const lifetime = new AbortController();
    active.current = connection;
    connection.history<Message>(lifetime.signal).then(
      (messages) => {
        if (lifetime.signal.aborted) return;
        helpers.current.setMessages((sent) => [
          ...messages.filter(({ id }) => !sent.some((m) => m.id === id)),
          ...sent,
        ]);
        setLoaded({ connection });
        if (connection.resumeAfter !== undefined && helpers.current.status === "ready")
          void helpers.current.resumeStream();
      },
      (error: Error) => {
        if (lifetime.signal.aborted) return;
        setLoaded({ connection, error });
        latest.current.onError?.(error);
      },
    );
    return () => {
      active.current = undefined;
      lifetime.abort();
      setOwnCalls([]);
    };
  }, [connection]);

  const stop = useCallback(async () => {
    stopped.current = true;
    try {
      // The stream then ends by itself, with all that was said. Until it does, its turn may have yet to start.
      const [before, deadline] = [responses.current, Date.now() + 10_000];
      const busy = (): boolean =>
        !connection.closed && responses.current === before && /^(submitted|streaming)$/.test(helpers.current.status);
      for (await connection.cancel(); busy(); await pause(100)) {
        await (Date.now() < deadline ? connection.cancel() : helpers.current.stop());
      }
      if (clientCallsOf(helpers.current.messages.at(-1)).length > 0) await reload();
    } finally {
      stopped.current = false;
      setOwnCalls([]);
    }
  }, [connection]);

  const current = loaded?.connection === connection ? loaded : undefined;
  return {
    ...chat,
    id: chatId,
    // useChat is ready between two responses, but a message sent while the page runs a tool would cancel the turn.
    status: chat.status === "ready" && ownCalls.length > 0 ? "streaming" : chat.status,
    stop,
    loading: !current,
    error: chat.error ?? (chat.messages.length > 0 ? undefined : current?.error),
  };
}
