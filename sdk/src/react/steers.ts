import type { UIMessage } from "ai";

/**
 * A response can write only one message, so a stream has a steered message as a part of the assistant's. This cuts that
 * into the messages that the stored history has for it, with the same ids.
 */
export function splitAtSteers<Message extends UIMessage>(messages: Message[]): Message[] {
  return messages.some(hasSteer)
    ? messages.flatMap((message) => (hasSteer(message) ? split(message) : [message]))
    : messages;
}

const hasSteer = ({ parts }: UIMessage): boolean => parts.some((part) => part.type === "data-steer");

function split<Message extends UIMessage>(answer: Message): Message[] {
  const messages: UIMessage[] = [];
  let piece: UIMessage = { id: answer.id, role: answer.role, parts: [] };
  let steers = 0;
  for (const part of answer.parts) {
    if (part.type !== "data-steer") {
      piece.parts.push(part);
      continue;
    }
    if (piece.parts.length > 0) messages.push(piece);
    messages.push(part.data as UIMessage);
    piece = { id: `${answer.id}_${++steers}`, role: answer.role, parts: [] };
  }
  return [...messages, { ...answer, ...piece }] as Message[];
}

/** Whether a message of the user's has joined a turn that another began. */
export const isSteered = ({ metadata }: UIMessage): boolean =>
  !!(metadata as { steered?: boolean } | undefined)?.steered;
