import type { LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { randomId } from "../bytes.js";
import { BerthClient, withDefaults } from "../client.js";
import { BerthError, baseOf, readLines, withHeaders } from "../http.js";
import { type AgentChoice, defined, ready } from "../provider/agent.js";
import { toParts } from "../provider/parts.js";
import { type Prompt, generatedId, readPrompt, unsupported, warningsOf } from "../provider/prompt.js";
import { type Step, resultOf, streamOf } from "../provider/step.js";
import { isBusy, retry } from "../retry.js";
import type { Answer } from "../types.js";
import { type GiselleProviderDeps, type RelayResponseParams, defaultDeps } from "./deps.js";
import { type Line, toEvents } from "./lines.js";

/** What is unset is left out of the request, and the server decides. */
export type GiselleAgentConfig = AgentChoice;

export interface GiselleProviderOptions {
  /** berth's origin. By default, `BERTH_URL`. */
  cloudApiUrl?: string;
  headers?: Record<string, string>;
  agent?: GiselleAgentConfig;
  deps?: Partial<GiselleProviderDeps>;
  fetch?: typeof fetch;
}

/** Stands in for Giselle's provider. `providerOptions.giselle.sessionId` names the chat. */
export const giselle = (options: GiselleProviderOptions = {}): GiselleAgentModel => new GiselleAgentModel(options);

export class GiselleAgentModel implements LanguageModelV3 {
  readonly specificationVersion = "v3";
  readonly provider = "giselle";
  readonly modelId = "giselle-agent";
  readonly supportedUrls = {};
  private readonly options: () => GiselleProviderOptions; // A function, so that logging a model shows no key.

  constructor(options: GiselleProviderOptions = {}) {
    this.options = () => options;
  }

  async doStream(call: LanguageModelV3CallOptions) {
    return streamOf(await begin(this.options(), call));
  }

  async doGenerate(call: LanguageModelV3CallOptions) {
    return resultOf(await begin(this.options(), call));
  }
}

const isPlain = (id: string): boolean => /^[!-~]+$/.test(id);

/**
 * A session's id as a header's value, which names its chat. No two ids get the same one. An id that a header cannot
 * hold is percent-encoded. One that reads as such an encoding gets a prefix with a space, which no other value has.
 */
function headerOf(id: string): string {
  if (!isPlain(id)) return encodeURIComponent(id);
  try {
    const decoded = decodeURIComponent(id);
    return !isPlain(decoded) && encodeURIComponent(decoded) === id ? `literal ${id}` : id;
  } catch {
    return id; // It is no encoding of anything.
  }
}

async function begin(options: GiselleProviderOptions, call: LanguageModelV3CallOptions): Promise<Step> {
  const { abortSignal: signal } = call;
  signal?.throwIfAborted();
  const prompt = readPrompt(call.prompt);
  const given = call.providerOptions?.giselle?.sessionId;
  const sessionId =
    typeof given === "string" && given ? given : (generatedId(prompt, "giselle", "sessionId") ?? `ai_${randomId()}`);
  const connection = withHeaders(
    withDefaults({ baseUrl: options.cloudApiUrl, headers: options.headers, fetch: options.fetch }),
    call.headers,
  );
  const deps = { ...defaultDeps(connection), ...defined(options.deps ?? {}) };
  const { type: agentType, snapshotId } = await ready(options.agent, { ...connection, signal });

  // A result continues the same turn: the server streams what follows its request, and announces the relay again.
  const answered = prompt.calls.filter((each) => !each.providerExecuted && prompt.answers.has(each.toolCallId)).at(-1);
  const session = { "x-giselle-session-id": headerOf(sessionId) };
  const keyed = Object.keys({ ...options.headers, ...call.headers }).some(
    (name) => name.toLowerCase() === "authorization",
  );
  const messageId = randomId();
  const headers = defined({
    authorization: keyed || !connection.token ? undefined : `Bearer ${connection.token as string}`,
    ...options.headers,
    ...call.headers,
    ...session,
    "x-giselle-request-id": answered?.toolCallId,
    "berth-message-id": answered ? undefined : messageId,
  });
  const endpoint = `${baseOf(connection)}/agent-api/run`;
  let chatId = session["x-giselle-session-id"];
  let turn = 0; // until the reply says
  async function cancel(): Promise<void> {
    const chat = new BerthClient(connection).chat(chatId);
    if (!turn && answered) turn = (await retry(() => chat.call(answered.toolCallId), isBusy)).turn;
    await chat.cancel(turn ? { turn } : { message_id: messageId });
  }
  const { reader, response } = await deps
    .connectCloudApi(
      defined({
        endpoint,
        message: prompt.text,
        agentType,
        snapshotId,
        headers: headers as Record<string, string>,
        signal,
      }),
    )
    .catch(async (error: unknown) => {
      if (signal?.aborted) await cancel().catch(() => undefined);
      throw error;
    });
  turn = Number((response as Response | undefined)?.headers?.get("berth-turn")); // A replaced dependency may give none.

  async function* lines(): AsyncGenerator<Line, void> {
    for await (const line of readLines<Line>(reader)) {
      if (line.type === "init" && typeof line.session_id === "string") chatId = line.session_id;
      if (line.type === "relay.session" && answered) await respond(deps, line, answered, prompt);
      yield line;
    }
  }
  const warnings = warningsOf(call);
  if (prompt.system !== undefined) warnings.push(unsupported("system messages", "Use Agent.setAgentMd, or berth()."));
  if (prompt.files.length > 0) warnings.push(unsupported("attachments", "Use berth()."));
  const names = new Map(prompt.calls.map((each) => [each.toolCallId, each.toolName]));
  return {
    parts: toParts(toEvents(lines()), {
      after: 0,
      mayAsk: [],
      names,
      handles: () => true,
      metadata: { giselle: { sessionId } },
    }),
    cancel,
    headers: { "x-giselle-session-id": sessionId },
    signal,
    warnings,
  };
}

async function respond(
  deps: GiselleProviderDeps,
  relay: Line,
  call: Prompt["calls"][number],
  prompt: Prompt,
): Promise<void> {
  const { relayUrl, sessionId, token } = relay as unknown as RelayResponseParams;
  const send = (response: object): Promise<void> =>
    deps.sendRelayResponse({ relayUrl, sessionId, token, response: { requestId: call.toolCallId, ...response } });
  const { output, error } = prompt.answers.get(call.toolCallId) as Answer;
  const [type, key] =
    call.toolName === "getFormSnapshot" ? ["snapshot_response", "fields"] : ["execute_response", "report"];
  const fail = (message: string): Promise<void> => send({ type: "error_response", message });
  const status = (cause: unknown): number | undefined => (cause instanceof BerthError ? cause.status : undefined);
  await (error ? fail(error) : send({ type, [key]: (output as Record<string, unknown> | null)?.[key] ?? output }))
    .catch((cause: unknown) =>
      status(cause) === 400 ? fail((cause as Error).message) : Promise.reject(cause as Error),
    )
    // It has been answered, or has expired. The stream tells what came of that.
    .catch((cause: unknown) => (status(cause) === 404 ? undefined : Promise.reject(cause as Error)));
}
