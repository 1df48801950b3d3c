import type { SharedV3Warning } from "@ai-sdk/provider";
import type { Chat } from "../chat.js";
import { BerthClient } from "../client.js";
import { BerthError, failsWith } from "../http.js";
import type { Schemas } from "../types.js";
import { defined, ready } from "./agent.js";
import type { BerthConfig } from "./model.js";

interface CallSettings {
  system: string | undefined;
  tools: readonly { name: string; description?: string; inputSchema?: object }[];
  signal: AbortSignal | undefined;
  warnings: SharedV3Warning[];
}

/** In a chat's metadata: the kinds of tool that the provider has set, and so may take away again. */
const ownedKey = "berth-sdk.tools";

/** In a chat's metadata, while its instructions hold a call's system prompt. */
const systemKey = "berth-sdk.system";

/** A chat that is ready for a message. */
export interface Configured {
  info: Schemas["Chat"];
  /** This call has made it. */
  made: boolean;
  /** What the message must change, if its turn starts. */
  update?: Schemas["ChatPatch"];
}

const isBrowser = ({ name }: { name: string }): boolean => /^(getFormSnapshot|executeFormActions)$/.test(name);

/** Makes the chat if need be, and works out how to give it this call's settings, system prompt and tools. */
export async function configure(chat: Chat, config: BerthConfig, call: CallSettings): Promise<Configured> {
  const { agent, chat: fields = {} } = config;
  const named = typeof agent === "string" ? agent : fields.agent;
  const built = typeof agent === "string" ? {} : await ready(agent, { ...config, signal: call.signal });
  const instructions = [fields.instructions, call.system].filter(Boolean).join("\n\n") || undefined;
  const own: Schemas["ClientTool"][] = call.tools
    .filter((tool) => !isBrowser(tool) && !(fields.tools?.questions && tool.name === "askUser"))
    .map(({ name, description, inputSchema }) => ({ name, description, input_schema: inputSchema }));
  const fixed = fields.tools?.client ?? [];
  const tools = defined({
    client: own.length > 0 ? [...own, ...fixed] : undefined,
    browser: (!fields.tools?.browser && call.tools.some(isBrowser)) || undefined,
  });
  const owned = Object.keys(tools).join(" ");
  const marks = { ...(owned && { [ownedKey]: owned }), ...(call.system && { [systemKey]: "set" }) };

  let info = await chat.get().catch(failsWith("chat_not_found"));
  if (!info) {
    const made = await new BerthClient(config)
      .newChat(
        {
          ...fields,
          ...defined({ cli: built.type, snapshot_id: built.snapshotId, network: built.network, instructions }),
          ...(typeof agent === "string" && { agent }),
          ...(owned && { tools: { ...fields.tools, ...tools } }),
          ...(Object.keys(marks).length > 0 && { metadata: { ...fields.metadata, ...marks } }),
          id: chat.id,
        },
        { onProgress: config.onProgress, signal: named ? call.signal : undefined },
      ) // A build may take long.
      .catch(failsWith("chat_exists"));
    info = await chat.get();
    if (made) return { info, made: true };
  }
  if (built.snapshotId && ![info.snapshot_id, "default"].includes(built.snapshotId)) {
    const message = `The chat keeps its snapshot ${info.snapshot_id}. The agent's is for new chats.`;
    call.warnings.push({ type: "other", message });
  }
  const before = info.metadata[ownedKey] ?? "";
  const hadSystem = systemKey in info.metadata;
  checkSameAgent(info, named);
  const { provider, model, effort, env, approvals, approval_rules, credentials, skills, user, budget } = fields;
  const settings = defined({
    provider,
    model,
    effort,
    env,
    approvals,
    approval_rules,
    credentials,
    skills,
    user,
    budget,
    network: built.network ?? fields.network,
  });
  const given = Object.keys(settings).length > 0 || fields.tools !== undefined || fields.metadata !== undefined;
  if (!before && !owned && !instructions && !hadSystem && !given) return { info, made: false };
  const dropped = {
    ...(before.includes("client") && { client: fixed }),
    ...(before.includes("browser") && { browser: false }),
  };
  const update = {
    ...settings,
    instructions: instructions ?? (hadSystem ? "" : undefined),
    tools: { ...dropped, ...fields.tools, ...tools },
    metadata: { ...fields.metadata, [ownedKey]: null, [systemKey]: null, ...marks },
  };
  return { info, made: false, update };
}

/** A chat of another agent would run without this one's rules. */
function checkSameAgent(info: Schemas["Chat"], agent: string | undefined): void {
  if (!agent || agent === info.agent) return;
  const message = `Chat "${info.id}" was not made from the agent "${agent}". Start a new chat.`;
  throw new BerthError("chat_exists", message, { status: 409 });
}

/** Deletes a chat that was made for a message which was then refused, unless another message has come to it. */
export async function deleteIfUnused(chat: Chat): Promise<void> {
  const { turns, running } = await chat.get();
  if (turns === 0 && !running) await chat.delete();
}
