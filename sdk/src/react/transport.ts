import { type ChatTransport, DefaultChatTransport, type UIMessage, type UIMessageChunk } from "ai";
import type { ChatConnection } from "./connection.js";

/**
 * Sends messages to berth, or with `api` to that route of the app's. `headers` go only to berth. `begin` is given the
 * sending of each message of the user's.
 */
export function transportOf<Message extends UIMessage>(
  connection: ChatConnection,
  api: string | undefined,
  headers: () => Promise<Record<string, string>>,
  begin: <T>(messageId: string, send: () => Promise<T>) => Promise<T>,
): ChatTransport<Message> {
  const direct = new DefaultChatTransport<Message>({
    headers,
    fetch: (_, init = {}) => connection.fetch(init),
    // berth has the rest.
    prepareSendMessagesRequest: ({ trigger, messageId, messages, body }) => ({
      body: { ...body, id: connection.chatId, trigger, messageId, messages: messages.slice(-1) },
    }),
  });
  const { progress, queue } = connection;
  const own = api === undefined ? undefined : new DefaultChatTransport<Message>({ api });
  return {
    resumeStreamIsReplay: true, // Or useChat adds the replay to the half message that it has.
    sendMessages(request) {
      const { trigger, messageId, messages } = request;
      const last = messages.at(-1);
      progress.responding = true;
      // Only berth's own route can rewind.
      const rewinds = trigger === "regenerate-message" || (last?.role === "user" && last.id === messageId);
      const send = () =>
        !own || rewinds
          ? direct.sendMessages(request)
          : own.sendMessages({
              ...request,
              chatId: connection.chatId,
              messages: messages.map((message) => forProvider(message, message === last)),
            });
      if (last?.role !== "user") return send();
      // The app's route may not pass the id on.
      connection.turn = { message_id: last.id, allow_unnamed: !!own && !rewinds };
      progress.leaveCall();
      queue.hold();
      return begin(last.id, send).then((stream) => {
        if (own && !rewinds) return onceBegun(stream, () => queue.release());
        queue.release();
        return stream;
      });
    },
    async reconnectToStream(request) {
      progress.responding = true;
      let stream = null;
      try {
        return (stream = await direct.reconnectToStream(request));
      } finally {
        progress.responding = stream !== null;
      }
    },
  };
}

/** Calls `begun` when a route's reply shows that its turn has begun. streamText sends `start` before that. */
function onceBegun(stream: ReadableStream<UIMessageChunk>, begun: () => void): ReadableStream<UIMessageChunk> {
  return stream.pipeThrough(
    new TransformStream({
      transform(chunk, controller) {
        if (chunk.type === "start-step") begun();
        controller.enqueue(chunk);
      },
    }),
  );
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
