import type {
  HarnessV1ContinueTurnOptions,
  HarnessV1ContinueTurnState,
  HarnessV1PromptControl,
  HarnessV1PromptTurnOptions,
  HarnessV1ResumeSessionState,
  HarnessV1Session,
  HarnessV1StartOptions,
  HarnessV1TurnSettings,
} from "@ai-sdk/harness";
import type { Chat } from "../chat.js";
import { BerthClient } from "../client.js";
import { BerthError } from "../http.js";
import { defined } from "../provider/agent.js";
import { type Configured, configure } from "../provider/configure.js";
import { deliver } from "../provider/deliver.js";
import type { BerthConfig } from "../provider/model.js";
import { outputSchemaOf } from "../provider/result.js";
import type { Cursor } from "./cursor.js";
import { harnessId, rethrow, unsupported } from "./errors.js";
import { Permissions } from "./permissions.js";
import { readPrompt } from "./prompt.js";
import { type Site, nameOf } from "./site.js";
import { Slice } from "./slice.js";

/** The connection is that of the session's sandbox. */
export type BerthHarnessConfig = Pick<BerthConfig, "agent" | "chat" | "onProgress" | "resumeWindow">;

const stateFields = { harnessId, specificationVersion: "harness-v1" } as const;

/** A session of the contract's is a chat. It is made with its first turn, whose settings its CLI must start with. */
export class Session implements HarnessV1Session {
  readonly sessionId: string;
  readonly isResume: boolean;
  readonly #config: BerthHarnessConfig;
  readonly #site: Site;
  readonly #workDir: string;
  readonly #permissions: Permissions;
  readonly #chat: Chat;
  /** It is behind while there is a slice. */
  #cursor: Cursor;
  #slice: Promise<Slice> | undefined;
  /** An unfinished turn that the host has resumed without its `continueFrom`. The next prompt replaces it. */
  #abandoned: number | undefined;

  constructor(config: BerthHarnessConfig, site: Site, options: HarnessV1StartOptions) {
    const resumed = (options.continueFrom ?? options.resumeFrom)?.data as Cursor | undefined;
    this.sessionId = options.sessionId;
    this.isResume = resumed !== undefined;
    this.#config = config;
    this.#site = site;
    this.#workDir = options.sessionWorkDir;
    this.#permissions = new Permissions(options);
    this.#cursor = resumed ?? { chatId: nameOf(options.sessionId), seq: 0 };
    this.#abandoned = options.continueFrom ? undefined : resumed?.turn;
    this.#chat = new BerthClient(site.connection).chat(this.#cursor.chatId);
  }

  /** Rejects if the chat to resume is gone. A new one would not have the events that the cursor counts. */
  async check(): Promise<this> {
    if (this.isResume) await this.#chat.get();
    return this;
  }

  doPromptTurn(options: HarnessV1PromptTurnOptions): Promise<HarnessV1PromptControl> {
    return this.#begin(options, async ({ chatId, seq }) => {
      const { abortSignal: signal, responseFormat } = options;
      signal?.throwIfAborted();
      if (this.#abandoned) await this.#chat.cancel({ turn: this.#abandoned, queue: "clear" });
      this.#abandoned = undefined;
      const { text, files } = readPrompt(options.prompt);
      const { info, update } = await this.#configure(options, signal);
      const output_schema = outputSchemaOf(responseFormat);
      const message = defined({ message: text, output_schema, update });
      // Even if the message is refused the chat stays, since its sandbox is the session's.
      const turn = await deliver(this.#chat, message, files, { info, made: false }, { signal });
      await turn.events[Symbol.asyncIterator]().return?.();
      return { chatId, seq, turn: turn.number };
    });
  }

  doContinueTurn(options: HarnessV1ContinueTurnOptions): Promise<HarnessV1PromptControl> {
    return this.#begin(options, (cursor) => {
      if (!cursor.turn) throw new BerthError("turn_not_found", "The session has no turn to continue.");
      return cursor;
    });
  }

  /** The `compaction` part comes with the next turn, which finds it in the log. */
  async doCompact(customInstructions?: string): Promise<void> {
    if (customInstructions) throw unsupported("berth cannot give a CLI instructions for its summary.");
    try {
      for await (const event of this.#chat.compact({}, { resumeWindow: this.#config.resumeWindow })) {
        if (event.type !== "turn.finished" || event.status === "completed") continue;
        throw new BerthError(event.error?.code ?? "cancelled", event.error?.message ?? "The compaction was cancelled.");
      }
    } catch (error) {
      if (!(error instanceof BerthError && /^(chat_not_found|nothing_to_compact)$/.test(error.code))) rethrow(error);
    }
  }

  async doSuspendTurn(): Promise<HarnessV1ContinueTurnState> {
    return { type: "continue-turn", ...stateFields, data: defined(await this.#suspend()) };
  }

  async doDetach(): Promise<HarnessV1ResumeSessionState> {
    const { chatId, seq, turn } = await this.#suspend();
    if (!turn && !this.isResume) await this.#configure({ skills: [], tools: [] }); // There must be a chat to resume.
    return { type: "resume-session", ...stateFields, data: { chatId, seq } };
  }

  /** The CLI ends with its sandbox, which is not the adapter's to stop. */
  doStop(): Promise<HarnessV1ResumeSessionState> {
    return this.doDetach();
  }

  async doDestroy(): Promise<void> {
    await this.#suspend();
    await this.#site.leave(this.#chat);
  }

  /** Ends the last slice, and begins one at the cursor that `prepare` returns. */
  #begin(options: HarnessV1ContinueTurnOptions, prepare: (cursor: Cursor) => Cursor | Promise<Cursor>): Promise<Slice> {
    const { resumeWindow } = this.#config;
    this.#slice = this.#suspend()
      .then(prepare)
      .then(
        (cursor) => new Slice(cursor, { ...options, chat: this.#chat, permissions: this.#permissions, resumeWindow }),
        (error: unknown) => {
          options.abortSignal?.throwIfAborted();
          rethrow(error);
        },
      );
    return this.#slice;
  }

  async #suspend(): Promise<Cursor> {
    const starting = this.#slice;
    this.#slice = undefined;
    const slice = await starting?.catch(() => undefined); // The host has been told why it did not begin.
    return (this.#cursor = (await slice?.suspend()) ?? this.#cursor);
  }

  /** Makes the chat if need be, and works out how to give it a turn's settings. */
  #configure(turn: HarnessV1TurnSettings, signal?: AbortSignal): Promise<Configured> {
    const { agent, chat: given = {} } = this.#config;
    // What an earlier turn or process has set must not linger. But a named agent's own would be lost in the same way.
    const unset = typeof agent === "string" || given.agent ? {} : ({ model: "", approvals: "never" } as const);
    const fields = this.#permissions.over({
      cwd: this.#workDir,
      ...unset,
      ...defined({ ...given, model: turn.model ?? given.model }),
      skills: [...(given.skills ?? []), ...turn.skills.map((skill) => ({ ...skill, files: skill.files?.slice() }))],
    });
    return this.#site
      .host(this.#chat, { ...this.#config, chat: fields }, (config) =>
        configure(this.#chat, config, { system: turn.instructions, tools: turn.tools, signal, warnings: [] }),
      )
      .catch(rethrow);
  }
}
