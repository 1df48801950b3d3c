import { BerthError, type Connection, call, causeOf, chatPath } from "../http.js";
import { openEvents, resumable } from "../resume.js";
import { isTransient, retry } from "../retry.js";
import type { Answer, Call, ChatEvent, Schemas } from "../types.js";
import { browserTools } from "./tools.js";
import type { PageOptions } from "./types.js";

export interface CallContext {
  call: Call;
  /** Aborts when the call ends: it has expired, been cancelled, or been answered in another tab. */
  signal: AbortSignal;
}

export interface ConnectOptions extends Connection, PageOptions {
  chatId: string;
  /** The chat's client tools, by name. What one throws reaches the agent. */
  tools?: Record<string, (input: never, context: CallContext) => unknown>;
  /** Asks the user whether a command or an edit may go ahead. */
  approve?: (call: Call, context: CallContext) => boolean | PromiseLike<boolean>;
  /** Sees each event from the moment of connecting, or with `after` each that follows that one. 0 gives all. */
  onEvent?: (event: ChatEvent) => void;
  after?: number;
}

export interface PageConnection {
  close: () => void;
  /** Resolves after `close`. Rejects if the server refuses the page, or the chat is deleted. */
  closed: Promise<void>;
}

/**
 * Connects this page to a chat, and answers its calls: those that are pending, and all that follow. A call that the
 * page has no handler for is left to others. While the server is unreachable or busy, it keeps trying.
 */
export function connect(options: ConnectOptions): PageConnection {
  const lifetime = new AbortController();
  const { signal } = lifetime;
  const path = `${chatPath(options.chatId)}/calls`;
  const unanswered = new Map<string, AbortController>();
  const handlerOf = handlers(options);

  const retryUntil = <T>(attempt: () => Promise<T>, until: AbortSignal): Promise<T> =>
    retry(attempt, isTransient, { signal: until, resumeWindow: Infinity });

  async function handle(request: Call): Promise<void> {
    const handler = handlerOf(request);
    if (!handler) return;
    const ended = new AbortController();
    unanswered.set(request.id, ended);
    const post = (json: Answer) =>
      retryUntil(
        () => call(options, "POST", `${path}/${encodeURIComponent(request.id)}`, { json, signal: ended.signal }),
        ended.signal,
      );
    const fail = (error: unknown) => post({ error: error instanceof Error ? error.message : causeOf(error) });
    // An answer that the server refuses goes again as an error, so the agent does not wait in vain.
    await handler({ call: request, signal: ended.signal })
      .then((answer) => post(JSON.parse(JSON.stringify(answer)) as Answer))
      .catch(fail)
      .catch((error: unknown) => {
        if (!ended.signal.aborted && !(error instanceof BerthError && error.code === "call_ended"))
          lifetime.abort(error);
      });
  }

  async function run(): Promise<void> {
    const pending = await retryUntil(() => call<Schemas["PendingCalls"]>(options, "GET", path, { signal }), signal);
    for (const event of pending.calls) void handle(event as Call);
    const reopen = (after: number) =>
      retryUntil(() => openEvents(options, options.chatId, after, true, signal), signal);
    for await (const event of resumable(reopen, Math.min(options.after ?? Infinity, pending.last_seq), {
      signal,
      resumeWindow: Infinity,
    })) {
      if (event.type === "call.requested" && event.seq > pending.last_seq) void handle(event);
      if (event.type === "call.answered") {
        unanswered.get(event.id)?.abort();
        unanswered.delete(event.id);
      }
      options.onEvent?.(event);
    }
  }

  const closing = new Error("closed");
  const closed = run().catch((error: unknown) => {
    lifetime.abort(error);
    for (const ended of unanswered.values()) ended.abort();
    if (signal.reason !== closing) throw signal.reason;
  });
  return { close: () => lifetime.abort(closing), closed };
}

type Handler = (context: CallContext) => Promise<Answer>;

function handlers(options: ConnectOptions): (call: Call) => Handler | undefined {
  let current: AbortSignal;
  let queue: Promise<unknown> = Promise.resolve(); // The page takes one call at a time.
  const confirm: PageOptions["confirm"] = (actions, fields) =>
    !current.aborted &&
    new Promise((resolve) => {
      current.addEventListener("abort", () => resolve(false));
      Promise.resolve(options.confirm?.(actions, fields) ?? !options.confirm).then(resolve, () => resolve(false));
    });
  // By inheritance, since `root` may be a getter.
  const page = browserTools(Object.create(options, { confirm: { value: confirm } }) as PageOptions);
  return (request) => {
    const { approve, tools = {} } = options;
    const { name, input } = request;
    if (request.kind === "approval") {
      return approve && (async (context) => ({ approved: (await approve(request, context)) === true }));
    }
    if (Object.hasOwn(tools, name)) {
      return async (context) => ({ output: (await tools[name]?.(input as never, context)) ?? null });
    }
    if (name !== "getFormSnapshot" && name !== "executeFormActions") return undefined;
    return ({ signal }) => {
      const done = queue.then(async () => {
        current = signal;
        return { output: await page[name](input) };
      });
      queue = done.catch(() => undefined);
      return done;
    };
  };
}
