// This tab's part in a chat: which calls are its to run, and running each once. `connect` and the hook share it.

import { randomId } from "../bytes.js";
import { type RequestOptions, causeOf, chatPath, readLines } from "../http.js";
import { anySignal, isTransient, pause, retry } from "../retry.js";
import type { Answer, Schemas } from "../types.js";
import { run } from "./execute.js";
import { forget, keep, recall, stored } from "./once.js";
import { browserTools } from "./tools.js";
import type { PageOptions } from "./types.js";
import { type PageTool, modelContext, pageTools } from "./webmcp.js";

export const BROWSER_TOOLS = ["getFormSnapshot", "executeFormActions"];
const [SNAPSHOT, EXECUTE] = BROWSER_TOOLS;

/** How often a tab asks again for a call that another has claimed, in milliseconds. */
const CLAIM_INTERVAL = 1000;

export type Request = (method: string, path: string, options?: RequestOptions) => Promise<Response>;

export class Tab {
  readonly #id = randomId();
  readonly #chatId: string;
  /** Its paths are below the chat's. */
  readonly request: Request;
  #claim?: { names: string[]; end: AbortController };
  readonly #running = new Set<{ name: string; signal: AbortSignal }>();
  #claiming: Promise<unknown> = Promise.resolve();
  /** The last message that this tab has sent, or "". */
  #messageId: string;
  #pageTools = new Map<string, PageTool>();
  #sharing: Promise<unknown> = Promise.resolve();

  constructor(chatId: string, request: Request) {
    this.#chatId = chatId;
    this.request = (method, path, options) => request(method, chatPath(chatId) + path, options);
    this.#messageId = stored(() => sessionStorage.getItem(`berth:sent:${chatId}`)) ?? "";
  }

  async call<T>(method: string, path: string, options: RequestOptions): Promise<T> {
    return (await this.request(method, path, { ...options, expect: "json" })).json() as Promise<T>;
  }

  async lines<T>(method: string, path: string, options: RequestOptions): Promise<AsyncGenerator<T, void>> {
    return readLines<T>((await this.request(method, path, { ...options, expect: "ndjson" })).body!.getReader());
  }

  /** The names of the WebMCP tools that it has shared. */
  get pageTools(): string[] {
    return [...this.#pageTools.keys()];
  }

  /**
   * Notes that this tab sends a message, so that the turn's calls are its own, also after a reload. It returns a function
   * that takes the note back, for a message that is refused.
   */
  sends(messageId: string): () => void {
    const note = (id: string): void => {
      this.#messageId = id;
      stored(() => sessionStorage.setItem(`berth:sent:${this.#chatId}`, id));
    };
    const before = this.#messageId;
    note(messageId);
    return () => void (this.#messageId === messageId && note(before));
  }

  /** Claims the running turn's calls of these names, as far as no other tab has. The claim lasts while the tab does. */
  claim(names: string[], signal: AbortSignal, needed?: string): Promise<boolean> {
    const has = () => !!this.#claim?.names.includes(needed!) && !this.#claim.end.signal.aborted;
    const claimed = this.#claiming.then(async () => {
      if (has()) return true;
      signal.throwIfAborted();
      const end = new AbortController();
      const abort = () => end.abort();
      signal.addEventListener("abort", abort);
      const json = { client_id: this.#id, message_id: this.#messageId, names };
      const lines = await this.lines<Schemas["Claim"]>("POST", "/claims", { json, signal: end.signal });
      this.#claim = { names: (await lines.next()).value?.names ?? [], end };
      signal.removeEventListener("abort", abort);
      const granted = has();
      const onEnd = (): void => {
        const wasCut = !end.signal.aborted && this.#claim?.end === end;
        abort();
        // Another tab would take the calls that are running here.
        const [running] = this.#running;
        if (wasCut && running) this.awaitClaim(running.name, names, running.signal).catch(() => undefined);
      };
      lines.next().then(onEnd, onEnd);
      return granted;
    });
    this.#claiming = claimed.catch(() => undefined);
    return claimed;
  }

  /** Resolves once the calls of a name are this tab's. */
  async awaitClaim(name: string, names: string[], signal: AbortSignal): Promise<void> {
    // If no tab is known to have sent the message, the one that the person is looking at should be first.
    if (!this.#messageId && !this.#claim && !document.hasFocus()) await pause(300, signal);
    const claim = () => retry(() => this.claim(names, signal, name), isTransient, { signal, resumeWindow: Infinity });
    while (!(await claim())) await pause(CLAIM_INTERVAL, signal);
    signal.throwIfAborted();
  }

  release(): void {
    this.#claim?.end.abort();
  }

  /** Makes the page's WebMCP tools the chat's, from its next turn on. */
  shareTools(): Promise<void> {
    const shared = this.#sharing.then(async () => {
      this.#pageTools = await pageTools();
      const json = { tools: [...this.#pageTools.values()].map((tool) => tool.definition) };
      await retry(() => this.request("PUT", "/page-tools", { json }), isTransient);
    });
    this.#sharing = shared.catch(() => undefined);
    return shared;
  }

  /** Shares the page's tools now, and whenever they change. */
  watchTools(signal: AbortSignal, onError: (error: Error) => void): Promise<void> {
    const share = () => this.shareTools().catch(onError);
    modelContext()?.addEventListener("toolchange", () => void share(), { signal });
    return share();
  }

  /** Runs a call with `handler`, or else with one of its own tools. One that this browser has run is only answered. */
  async answer(
    { id, name, input }: { id: string; name: string; input: unknown },
    handler: (() => unknown) | undefined,
    page: PageOptions | undefined,
    signal: AbortSignal,
  ): Promise<Answer> {
    const key = `${this.#chatId}:${id}`;
    const earlier = recall(key);
    if (earlier) return earlier;
    const loadFile = async (path: string) => {
      const steps = path.replace(/^(\/workspace|\.)\//, "").split("/");
      if (steps.some((step) => /^\.{0,2}$/.test(step))) throw new Error("its path must be below /workspace");
      return (await this.request("GET", `/files/${steps.map(encodeURIComponent).join("/")}`, { signal })).blob();
    };
    const options = { loadFile, ...page, signal: page?.signal ? anySignal(signal, page.signal) : signal };
    const started = (): void => {
      if (!signal.aborted) keep(key, { error: "The page was left during the actions. Take a new snapshot." });
    };
    const running = { name, signal };
    this.#running.add(running);
    let answer: Answer;
    try {
      let output: unknown;
      if (handler) output = await handler();
      // A snapshot changes nothing, and after a reload the page needs its ids again.
      else if (name === SNAPSHOT) return { output: await browserTools(options).getFormSnapshot(input) };
      else if (name === EXECUTE) output = { report: await run(input, options, started) };
      else output = await this.#pageTools.get(name)?.run(input, signal);
      answer = JSON.parse(JSON.stringify({ output: output ?? null })) as Answer;
    } catch (error) {
      answer = { error: error instanceof Error ? error.message : causeOf(error) };
    } finally {
      this.#running.delete(running);
    }
    const note = "The page has been reloaded since. Take a new snapshot to see what it holds.";
    const { report } = Object(answer.output) as { report?: object };
    // An abort may be the page's and not the call's, as when a component unmounts. What it kept from starting may run later.
    const hasRun = !signal.aborted || (name === EXECUTE ? recall(key) : "output" in answer);
    if (hasRun) keep(key, name === EXECUTE && report ? { output: { report: { ...report, note } } } : answer);
    return answer;
  }

  /** Says that the server has a call's answer, or no longer wants one. */
  settled(id: string): void {
    forget(`${this.#chatId}:${id}`);
  }
}
