import { randomId } from "../bytes.js";
import type { Chat, Message, Post } from "../chat.js";
import { BerthError, failsWith } from "../http.js";
import type { StreamOptions } from "../resume.js";
import { isBusy, retry } from "../retry.js";
import type { Answer, Call, ChatEvent, Schemas } from "../types.js";

/** The turn that a call of the model shows. */
export interface Turn {
  number: number;
  events: AsyncIterable<ChatEvent>;
  /** The last event that an earlier step has shown. */
  after: number;
  /** The chat as it was before this call. */
  info: Schemas["Chat"];
  /** The paths of its attachments, if this call has sent its message. */
  files?: string[];
  /** Its message has joined a turn that another began. */
  joined?: boolean;
}

/**
 * Resolves once the message's turn has started. A repeat of a message gets the turn that it had, unless that had failed
 * or been cancelled by then. The retry's key is made from that turn's number, so a retry that is sent twice is one turn too.
 */
export async function send(chat: Chat, message: Post, info: Schemas["Chat"], options: StreamOptions): Promise<Turn> {
  const lastEnded = info.running ? info.turns - 1 : info.turns;
  let key = message.message_id ? encodeURIComponent(message.message_id) : randomId();
  for (;;) {
    // Unless it is posted, a new message cancels a turn that is still waiting for a call.
    const { number, events, ...rest } = await (message.when_busy
      ? post(chat, fitToTurn(message, info), key, options)
      : start(chat, { ...message, replace_waiting: true }, key, options));
    if (number > lastEnded || (await retry(() => chat.turn(number), isBusy, options)).status === "completed") {
      return { number, events, after: 0, info, ...rest };
    }
    await events.return();
    key = `retry/${number}`; // No encoded id has a slash.
  }
}

async function start(chat: Chat, message: Message, idempotencyKey: string, { signal, resumeWindow }: StreamOptions) {
  signal?.throwIfAborted();
  // The request gets no signal: if it were abandoned it might still start a turn, which nobody would then cancel.
  const events = chat.send(message, { resumeWindow, idempotencyKey });
  const abort = (): void => void chat.cancel({ idempotency_key: idempotencyKey }).catch(() => undefined);
  signal?.addEventListener("abort", abort); // It ends a wait for a sandbox.
  try {
    const started = (await events.next()).value as Schemas["TurnStarted"];
    return { number: started.turn, events, files: started.files };
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

/** A steer cannot change the turn that it joins. With no turn to join, it is a message like any other. */
function fitToTurn(message: Post, { running }: Schemas["Chat"]): Post {
  if (message.when_busy !== "steer") return message;
  return running ? { ...message, update: undefined, history: undefined } : { ...message, when_busy: "queue" };
}

/** Is {@link start} for a message that may have to wait. It throws `cancelled` if that is withdrawn. */
async function post(chat: Chat, message: Post, idempotencyKey: string, { signal, resumeWindow }: StreamOptions) {
  signal?.throwIfAborted();
  let posted = await chat.post(message, { idempotencyKey }); // With no signal, for the same reason.
  while (posted.status === "withdrawn") {
    posted = await chat.post(message, { idempotencyKey: `withdrawn/${posted.seq}` });
  }
  const abort = (): void => void chat.cancel({ message_id: posted.id }).catch(() => undefined);
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  try {
    const events = chat.followMessage(posted, { resumeWindow });
    const first = (await events.next()).value as Schemas["TurnStarted"] | Schemas["MessageDelivered"];
    return { number: first.turn, events, files: first.files, joined: first.type === "message.delivered" };
  } catch (error) {
    if (!(error instanceof BerthError) || /^(unfinished|unreachable|not_berth)$/.test(error.code)) throw error;
    // It will never run, which is the same to the caller as a refusal.
    const code = error.code === "message_withdrawn" ? "cancelled" : error.code;
    throw new BerthError(code, error.message, { status: error.status ?? 409 });
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

/** Answers calls, and finds where their turn continues. It needs no state from the process that began that turn. */
export async function continueTurn(chat: Chat, answers: Map<string, Answer>, options: StreamOptions): Promise<Turn> {
  const info = await retry(() => chat.get(), isBusy, options);
  let last: Call | undefined;
  for (const [id, answer] of answers) {
    const call = await retry(() => chat.call(id), isBusy, options).catch(failsWith("call_not_found"));
    if (!call) continue; // A denied command has a result too.
    if (call.seq > (last?.seq ?? 0)) last = call;
    await settle(chat, id, answer);
  }
  if (!last) throw new BerthError("call_not_found", `The tool results answer no call of the chat "${chat.id}".`);
  return { number: last.turn, info, after: last.seq, events: chat.replay(last.turn, options) };
}

/** Answers a call for a caller that cannot try again: an answer that does not fit becomes its error, and a late one is dropped. */
export async function settle(chat: Chat, id: string, answer: Answer): Promise<void> {
  await chat
    .answer(id, answer)
    .catch((error: unknown) => {
      if (!(error instanceof BerthError && [413, 422].includes(error.status ?? 0))) throw error;
      return chat.answer(id, { error: error.message });
    })
    .catch(failsWith("call_ended"));
}
