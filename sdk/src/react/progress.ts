import type { UIMessage } from "ai";
import { BerthError } from "../http.js";
import type { ChatEvent } from "../types.js";
import { clientCallsOf, questionCallOf } from "./calls.js";

/** How far a page has followed its chat, and whether it has missed something that it should show. */
export class Progress {
  /** The last event that the page has seen, by any stream. */
  seq = 0;
  /** A request for a response is open, or about to be. */
  responding = false;
  /** The call that this page is answering by the native route. */
  answering: string | undefined;
  #missed = false;
  /** The last response has ended at a call. */
  #atCall = false;
  /** The ids of those calls that a person answers, perhaps elsewhere. */
  #asked: string[] = [];

  get atCall(): boolean {
    return this.#atCall;
  }

  /** Whether to load the conversation again. That would cut into a call, so it waits for the call's end. */
  get isBehind(): boolean {
    return this.#missed && !this.#atCall;
  }

  reach(seq: number): void {
    this.seq = Math.max(this.seq, seq);
  }

  miss(): void {
    this.#missed = true;
  }

  /** The page shows the stored conversation, up to an event. */
  loaded(seq: number): void {
    this.reach(seq);
    this.#missed = false;
    this.leaveCall();
  }

  leaveCall(): void {
    [this.#atCall, this.#asked] = [false, []];
  }

  /** A response has failed. If berth was out of reach in mid-turn, the turn may have gone on. */
  failed(error: Error): void {
    const code = error instanceof BerthError && error.code;
    if (code === "unfinished" || (code === "unreachable" && this.#atCall)) this.miss();
  }

  /** A response has ended, with its message unless it broke off. */
  responded(message: UIMessage | undefined): void {
    const calls = clientCallsOf(message);
    this.#asked = [...calls.map((part) => part.approval?.id), questionCallOf(message)?.toolCallId].filter(
      (id) => id !== undefined,
    );
    this.#atCall = calls.length + this.#asked.length > 0;
    this.responding = false;
  }

  /** Takes in an event that no response has shown. */
  see(event: ChatEvent): void {
    this.reach(event.seq);
    const queued = event.type === "turn.started" && event.queued;
    const answered =
      event.type === "call.answered" && this.#asked.includes(event.id) && (event.id !== this.answering || event.reason);
    if (queued || answered) this.leaveCall();
    if (queued || answered || event.type === "message.accepted") this.miss();
  }
}
