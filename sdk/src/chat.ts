import { fromBase64, randomId, toText } from "./bytes.js";
import { BerthError, type Connection, type RequestOptions, call, chatPath, openLines, query, request } from "./http.js";
import { type StreamOptions, openEvents, reconnecting, resumable } from "./resume.js";
import { isBusy, retry } from "./retry.js";
import { type Terminal, type TerminalOptions, openTerminal } from "./terminal.js";
import {
  type Answer,
  type Answers,
  type Call,
  type ChatEvent,
  type PostedMessage,
  type QuestionCall,
  type Schemas,
  isQuestion,
} from "./types.js";

export type Message = Schemas["Message"];

/** A message, and what becomes of it if a turn is running. */
export type Post = Schemas["Post"];

/** For a request that carries a message. */
export interface SendOptions {
  /** A repeat with the same key does not run twice. By default, a new one. */
  idempotencyKey?: string;
  /** A W3C `traceparent` header. The turn's trace becomes a child of that span. */
  traceparent?: string;
  signal?: AbortSignal;
}

/** A turn's number, 0 for the chat's start, the last that has finished, or the files as they are now. */
type AsOf = number | "latest" | "now";

/** What a patch covers. */
type DiffRange = {
  /** In place of `from` and `to`: one turn's own changes, with nothing that was written before it began. */
  turn?: number | "latest";
  from?: AsOf;
  to?: AsOf;
  path?: string;
};

/** A piece of a service's log. After a `reset`, the log comes again from its start. */
export type LogUpdate = { type: "reset" } | { type: "text"; text: string };

/** One conversation with an agent. Get it from a `BerthClient`. */
export class Chat {
  readonly #connection: Connection;

  constructor(
    connection: Connection,
    readonly id: string,
  ) {
    if (!id.replace(/\./g, "")) throw new BerthError("invalid_request", `"${id}" cannot be a chat's id.`);
    this.#connection = connection;
  }

  get(): Promise<Schemas["Chat"]> {
    return this.#call("GET", "");
  }

  /** Changes the chat, from its next turn on. */
  update(patch: Schemas["ChatPatch"]): Promise<Schemas["Chat"]> {
    return this.#call("PATCH", "", { json: patch });
  }

  delete(): Promise<void> {
    return this.#call("DELETE", "");
  }

  /**
   * Starts a turn when the loop does, and yields its events up to `turn.finished`, which says if it failed. A broken
   * stream is resumed with no gap and no repeat. Leaving the loop does not stop the turn: {@link cancel} does. A
   * refusal to start it is final, and may have a `retryAfter`.
   */
  send(message: string | Message, options: StreamOptions & SendOptions = {}) {
    return this.#startTurn("/turns", typeof message === "string" ? { message } : message, options);
  }

  /**
   * Has the CLI put a summary in place of the conversation so far. It is a turn with no message, whose events are
   * yielded as by {@link send}. Gemini CLI refuses it with `compact_unsupported`.
   */
  compact(body: Schemas["CompactOptions"] = {}, options: StreamOptions & SendOptions = {}) {
    return this.#startTurn("/compact", body, options);
  }

  #startTurn(route: string, json: object, options: StreamOptions & SendOptions) {
    const post = sending(json, options);
    const open = (after: number) =>
      after > 0
        ? openEvents(this.#connection, this.id, after, true, options.signal)
        : openLines<ChatEvent>(this.#connection, "POST", chatPath(this.id) + route, post);
    return untilFinished(resumable(open, 0, options));
  }

  /**
   * Stores a message, and resolves at once. The agent gets it exactly once, whether or not a client stays connected. If
   * the reply is lost, post it again with the same `idempotencyKey`.
   */
  post(message: string | Post, options: SendOptions = {}): Promise<PostedMessage> {
    return this.#call("POST", "/messages", sending(typeof message === "string" ? { message } : message, options));
  }

  /**
   * Yields the events of the turn that a posted message begins or joins, from that point up to `turn.finished`. It
   * throws `message_withdrawn` if a client withdraws the message, and the cause if it cannot begin a turn.
   */
  followMessage(posted: Pick<PostedMessage, "id" | "seq">, options: StreamOptions = {}) {
    return untilFinished(onceTaken(posted.id, this.follow(posted.seq, options)));
  }

  /** The messages that wait, in the order in which they will run. */
  async queue(): Promise<PostedMessage[]> {
    return (await this.#call<{ messages: PostedMessage[] }>("GET", "/messages")).messages;
  }

  /** The last message that was posted with an id, whether or not it still waits. */
  posted(id: string): Promise<PostedMessage> {
    return this.#call("GET", `/messages/${segment(id)}`);
  }

  /** Takes a message out of the queue. If the agent has got it already, it rejects with `message_started`. */
  withdraw(id: string): Promise<void> {
    return this.#call("DELETE", `/messages/${segment(id)}`);
  }

  /** Yields the events of a turn that has started, from its first. It is resumed as {@link send} is. */
  async *replay(turn: number, options: StreamOptions = {}): AsyncGenerator<ChatEvent, void> {
    const { first_seq } = await retry(() => this.turn(turn), isBusy, options);
    yield* untilFinished(this.follow(first_seq - 1, options));
  }

  /** Yields the stored events after a sequence number. */
  async *events(after = 0, options: StreamOptions = {}): AsyncGenerator<ChatEvent, void> {
    yield* await this.#openEvents(after, false, options);
  }

  /** Like {@link events}, but goes on with live ones, of any turn. A broken stream is resumed. */
  follow(after = 0, options: StreamOptions = {}): AsyncGenerator<ChatEvent, void> {
    return resumable((from) => this.#openEvents(from, true, options), after, options);
  }

  /**
   * Stops a turn, and resolves once it has ended. If `which` names one that is not running or waiting to begin, it does
   * nothing; so it is safe however late it comes, and waits out a rate limit. With no name it stops whichever is running.
   * The next waiting message then runs, unless `queue` is `"clear"`.
   */
  async cancel(which: Schemas["CancelOptions"] = {}): Promise<void> {
    const named = Boolean(which.turn || which.message_id || which.idempotency_key);
    await retry(
      () => this.#call("POST", "/cancel", { json: which }),
      (error) => named && isBusy(error),
    );
  }

  /** A turn's record, also while it runs: its usage, its model calls, and where its time went. */
  turn(number: number): Promise<Schemas["Turn"]> {
    return this.#call("GET", `/turns/${number}`);
  }

  /** The calls that wait for an answer. */
  async calls(): Promise<Call[]> {
    return (await this.#call<Schemas["PendingCalls"]>("GET", "/calls")).calls as Call[];
  }

  /** A call, whether or not it has ended. */
  call(id: string): Promise<Call> {
    return this.#call("GET", `/calls/${encodeURIComponent(id)}`);
  }

  /** Answers a call, and returns the accepted answer, which is the first one given. It waits out a rate limit. */
  answer(id: string, answer: Answer): Promise<Answer> {
    return retry(() => this.#call<Answer>("POST", `/calls/${encodeURIComponent(id)}`, { json: answer }), isBusy);
  }

  /** The calls that wait for a person to answer the agent's questions. */
  async questions(): Promise<QuestionCall[]> {
    return (await this.calls()).filter(isQuestion);
  }

  /** Answers the questions of a call. To decline, give {@link answer} an `error`. */
  answerQuestions(id: string, answers: Answers): Promise<Answer> {
    return this.answer(id, { output: { answers } });
  }

  /** The answers to approvals that were given with `remember`, oldest first. */
  async rememberedAnswers(): Promise<Schemas["RememberedAnswer"][]> {
    return (await this.#call<Schemas["RememberedList"]>("GET", "/remembered")).answers;
  }

  /** Removes a remembered answer, at once. */
  forgetAnswer(id: string): Promise<void> {
    return this.#call("DELETE", `/remembered/${segment(id)}`);
  }

  /** Claims the running turn's calls of some names, as far as no other client has, until the turn or `signal` ends. */
  async claim(options: Schemas["ClaimOptions"], signal: AbortSignal): Promise<Schemas["Claim"]> {
    const path = `${chatPath(this.id)}/claims`;
    const lines = await openLines<Schemas["Claim"]>(this.#connection, "POST", path, { json: options, signal });
    const { value = { names: [] } } = await lines.next();
    lines.next().catch(() => undefined); // Reading keeps the reply open.
    return value;
  }

  /** Replaces the client tools that come from the user's page, from the next turn on. The chat needs `tools.webmcp`. */
  setPageTools(tools: Schemas["ClientTool"][]): Promise<void> {
    return this.#call("PUT", "/page-tools", { json: { tools } });
  }

  /** Makes a token that opens this chat alone, and is safe to give to its user. `scopes` add to what it may do. */
  newToken(options: Schemas["TokenOptions"] = {}): Promise<Schemas["Token"]> {
    return this.#call("POST", "/tokens", { json: options });
  }

  /** Makes a new chat as of a turn's end. */
  async fork(options: Schemas["ForkOptions"] = {}): Promise<Chat> {
    return new Chat(this.#connection, (await this.#call<Schemas["Chat"]>("POST", "/fork", { json: options })).id);
  }

  /**
   * Takes the files and the conversation back to a turn's end, or with `before_turn` to its start. If the present files
   * cannot be saved first it rejects with `unsaved_files`, unless `discard_unsaved` is set.
   */
  rewind(to: number | Schemas["RewindOptions"]): Promise<Schemas["Chat"]> {
    return this.#call("POST", "/rewind", { json: typeof to === "number" ? { turn: to } : to });
  }

  /**
   * A patch that `git apply` takes. A string cannot hold the changes to a text file that is not UTF-8, so for such a
   * patch it rejects with `not_utf8`. {@link diffBytes} takes any.
   */
  async diff(range: DiffRange = {}): Promise<string> {
    const patch = await this.diffBytes(range);
    try {
      return toText(patch, true);
    } catch (cause) {
      throw new BerthError("not_utf8", "The patch is not UTF-8, so a string would alter it. Use diffBytes.", { cause });
    }
  }

  /** A patch that `git apply` takes, byte for byte. */
  async diffBytes(range: DiffRange = {}): Promise<Uint8Array<ArrayBuffer>> {
    return bytesOf(await this.#request("GET", `/diff${query(range)}`));
  }

  /** The files of a patch, with counts of their lines. It also works where the patch would be too large. */
  diffSummary(range: DiffRange = {}): Promise<Schemas["DiffSummary"]> {
    return this.#call("GET", `/diff/summary${query(range)}`);
  }

  /** A directory, as it is now or as of a turn's end. */
  async listFiles(options: { turn?: AsOf; path?: string } = {}): Promise<Schemas["FileInfo"][]> {
    return (await this.#call<Schemas["FileList"]>("GET", `/files${query(options)}`)).files;
  }

  /** A file below `/workspace`, as it is now or as of a turn's end. Its `etag` header is for {@link replaceFile}. */
  readFile(path: string, options: { turn?: AsOf } = {}): Promise<Response> {
    return this.#request("GET", filePath(path) + query(options));
  }

  writeFile(path: string, content: BodyInit): Promise<void> {
    return this.#call("PUT", filePath(path), { body: content });
  }

  /** Writes a file only if it still has this ETag, and returns its new one. Otherwise it rejects with `file_changed`. */
  replaceFile(path: string, content: BodyInit, etag: string): Promise<string> {
    return this.#writeIf(path, content, { "if-match": etag });
  }

  /** Writes a file only if there is none, and returns its ETag. Otherwise it rejects with `file_changed`. */
  createFile(path: string, content: BodyInit): Promise<string> {
    return this.#writeIf(path, content, { "if-none-match": "*" });
  }

  /**
   * Yields what changes below `/workspace`, but for what git ignores. A `reset` comes first, and whenever changes may
   * have been missed, as when a broken stream is opened again: list the files then.
   */
  followChanges(options: StreamOptions = {}): AsyncGenerator<Schemas["Changes"], void> {
    return reconnecting(() => this.#openLines<Schemas["Changes"]>("/changes", options), options);
  }

  /** Deletes a file, a link or a directory, which must be empty unless `recursive` is set. */
  deleteFile(path: string, options: { recursive?: boolean } = {}): Promise<void> {
    return this.#call("DELETE", filePath(path) + query(options));
  }

  /** Moves a file, a link or a directory. With `overwrite`, a file or a link may replace another. */
  renameFile(from: string, to: string, options: { overwrite?: boolean } = {}): Promise<void> {
    return this.#call("POST", "/rename", { json: { from, to, ...options } });
  }

  /** Unpacks a tar, a gzipped tar or a zip into a directory. If it fails, nothing has changed. */
  writeArchive(archive: BodyInit, options: { path?: string; strip_top?: boolean } = {}): Promise<void> {
    return this.#call("PUT", `/archive${query(options)}`, { body: archive });
  }

  /** A directory as an archive, with modes and links. `gitignore` leaves out what git ignores, and `.git`. */
  readArchive(
    options: { format?: "tar" | "tgz" | "zip"; path?: string; turn?: AsOf; gitignore?: boolean } = {},
  ): Promise<Response> {
    return this.#request("GET", `/archive${query(options)}`);
  }

  /** Puts a file in `./uploads`, under a free name if that one is taken. Give its `path` to a message's `files`. */
  async upload(name: string, content: BodyInit): Promise<Schemas["FileInfo"]> {
    const list = await this.#call<{ files: [Schemas["FileInfo"]] }>("POST", `/uploads${query({ name })}`, {
      body: content,
    });
    return list.files[0];
  }

  /** Runs a command with no input, and returns its output as text, with U+FFFD for what is not UTF-8. */
  async exec(command: Schemas["Command"], options: { signal?: AbortSignal } = {}) {
    const { exitCode, stdout, stderr } = await this.execBytes(command, options);
    return { exitCode, stdout: toText(stdout), stderr: toText(stderr) };
  }

  /** Like {@link exec}, but returns the output byte for byte. */
  async execBytes(command: Schemas["Command"], { signal }: { signal?: AbortSignal } = {}) {
    const path = `${chatPath(this.id)}/exec`;
    const output = { stdout: [] as BlobPart[], stderr: [] as BlobPart[] };
    const lines = await openLines<Schemas["ExecOutput"]>(this.#connection, "POST", path, { json: command, signal });
    for await (const { type, data_base64 = "", error, exit_code: exitCode } of lines) {
      if (type === "stdout" || type === "stderr") output[type].push(fromBase64(data_base64));
      if (error) throw new BerthError(error.code, error.message);
      if (exitCode === undefined) continue;
      return {
        exitCode,
        stdout: await bytesOf(new Blob(output.stdout)),
        stderr: await bytesOf(new Blob(output.stderr)),
      };
    }
    throw new BerthError("unfinished", "The stream ended before the command did.");
  }

  /** Opens a shell on a terminal in the chat's sandbox. */
  terminal(options: TerminalOptions): Promise<Terminal> {
    return openTerminal(this.#connection, this.id, options);
  }

  /** The ports on which something listens in the chat's sandbox. */
  async ports(): Promise<number[]> {
    return (await this.#call<Schemas["PortList"]>("GET", "/ports")).ports;
  }

  /** Makes a link that opens one of those ports in a browser, on an origin of its own. */
  newPreview(options: Schemas["PreviewOptions"]): Promise<Schemas["Preview"]> {
    return this.#call("POST", "/previews", { json: options });
  }

  /** Makes a link that serves a folder as a static site, as of a turn's end. It wakes no sandbox. */
  newFolderPreview(options: Schemas["FolderPreviewOptions"]): Promise<Schemas["Preview"]> {
    return this.#call("POST", "/previews", { json: options });
  }

  /** The previews that have not expired. */
  async previews(): Promise<Schemas["Preview"][]> {
    return (await this.#call<Schemas["PreviewList"]>("GET", "/previews")).previews;
  }

  revokePreview(id: string): Promise<void> {
    return this.#call("DELETE", `/previews/${segment(id)}`);
  }

  /** The programs that berth keeps running in the chat's sandbox. */
  async services(): Promise<Schemas["ServiceInfo"][]> {
    return (await this.#call<Schemas["ServiceList"]>("GET", "/services")).services;
  }

  /** Adds a service, in place of any that has its name. */
  addService(service: Schemas["Service"]): Promise<Schemas["ServiceInfo"]> {
    return this.#call("POST", "/services", { json: service });
  }

  restartService(name: string): Promise<Schemas["ServiceInfo"]> {
    return this.#call("POST", `${servicePath(name)}/restart`);
  }

  removeService(name: string): Promise<void> {
    return this.#call("DELETE", servicePath(name));
  }

  /** The end of what a service has printed. */
  async serviceLog(name: string, options: { signal?: AbortSignal } = {}): Promise<string> {
    let log = "";
    for await (const { text } of await this.#openLog(name, false, options)) log += text;
    return log;
  }

  /** Yields the end of a service's log, and then what comes. A `reset` is first, and again when a broken stream is opened. */
  followServiceLog(name: string, options: StreamOptions = {}): AsyncGenerator<LogUpdate, void> {
    return reconnecting(async () => afresh(await this.#openLog(name, true, options)), options);
  }

  async #writeIf(path: string, body: BodyInit, headers: Record<string, string>): Promise<string> {
    return (await this.#request("PUT", filePath(path), { body, headers })).headers.get("etag") ?? "";
  }

  #openLog(name: string, follow: boolean, options: StreamOptions) {
    return this.#openLines<{ text: string }>(`${servicePath(name)}/logs${query({ follow })}`, options);
  }

  #openLines<T>(path: string, options: StreamOptions) {
    const open = () => openLines<T>(this.#connection, "GET", chatPath(this.id) + path, { signal: options.signal });
    return retry(open, isBusy, options);
  }

  #openEvents(after: number, follow: boolean, options: StreamOptions) {
    return retry(() => openEvents(this.#connection, this.id, after, follow, options.signal), isBusy, options);
  }

  #call<T>(method: string, path: string, options?: RequestOptions): Promise<T> {
    return call(this.#connection, method, chatPath(this.id) + path, options);
  }

  #request(method: string, path: string, options?: RequestOptions): Promise<Response> {
    return request(this.#connection, method, chatPath(this.id) + path, options);
  }
}

function sending(json: object, { signal, idempotencyKey = randomId(), traceparent }: SendOptions): RequestOptions {
  return { json, signal, headers: { "idempotency-key": idempotencyKey, ...(traceparent && { traceparent }) } };
}

async function* untilFinished(events: AsyncIterable<ChatEvent>): AsyncGenerator<ChatEvent, void> {
  for await (const event of events) {
    yield event;
    if (event.type === "turn.finished") return;
  }
}

/** Skips the events before a message begins or joins a turn. */
async function* onceTaken(id: string, events: AsyncIterable<ChatEvent>): AsyncGenerator<ChatEvent, void> {
  let taken = false;
  for await (const event of events) {
    taken ||= event.type === "turn.started" && !!event.queued && event.message_id === id;
    taken ||= event.type === "message.delivered" && event.id === id;
    if (taken) yield event;
    else if (event.type === "message.withdrawn" && event.id === id) {
      const { code, message } = event.error ?? { code: "message_withdrawn", message: "The message was withdrawn." };
      throw new BerthError(code, message);
    }
  }
}

async function* afresh(log: AsyncIterable<{ text: string }>): AsyncGenerator<LogUpdate, void> {
  yield { type: "reset" };
  for await (const { text } of log) yield { type: "text", text };
}

const bytesOf = async (body: Response | Blob) => new Uint8Array(await body.arrayBuffer());

/** A name as one segment of a URL: `fetch` would resolve a ".." among several, and leave the chat's routes. */
const segment = (name: string): string => encodeURIComponent(name.replace(/^\.\.?$/, "$&/"));

const filePath = (path: string): string => `/files/${segment(path)}`;

const servicePath = (name: string): string => `/services/${segment(name)}`;
