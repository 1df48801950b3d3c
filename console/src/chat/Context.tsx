import type { Chat, Schemas } from "berth-sdk";
import { Shrink } from "lucide-preact";
import type { VNode } from "preact";
import { useLacks } from "../clis";
import { count } from "../format";
import { useAction } from "../hooks";
import { Problem } from "../ui";

export const ContextUse = ({
  context: { used_tokens: used, max_tokens: max },
}: {
  context: Schemas["Context"];
}): VNode => (
  <span title={`${count(used)} of ${count(max)} tokens`}>context {Math.floor((100 * used) / max)}% full</span>
);

export function Compact({ chat }: { chat: Chat }): VNode | null {
  const action = useAction();
  if (useLacks("compaction")) return null;
  async function start(): Promise<void> {
    const events = chat.compact();
    await events.next();
    await events.return(); // The chat's log shows the rest.
  }
  return (
    <>
      <button class="link" title="Put a summary in place of the conversation so far" onClick={() => action.run(start)}>
        <Shrink size={14} /> Compact
      </button>
      <Problem error={action.error} />
    </>
  );
}
