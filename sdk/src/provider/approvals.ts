import type { Schemas } from "../types.js";

/** The kinds of tool that may wait for approval in a chat, once a message has given it the provider's fields. */
export function mayAsk(chat: Schemas["Chat"], fields: Schemas["ChatOptions"] = {}): Schemas["ToolStarted"]["kind"][] {
  const rules = [...(chat.agent_approval_rules ?? []), ...(fields.approval_rules ?? chat.approval_rules ?? [])];
  if ((fields.approvals ?? chat.approvals) !== "always" && rules.every(({ action }) => action === "allow")) return [];
  return rules.some(({ tool }) => tool) ? ["command", "edit", "mcp"] : ["command", "edit"];
}
