import type { Chat } from "berth-sdk";
import { X } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { baseName } from "../format";
import { useAction } from "../hooks";
import { IconButton, Problem } from "../ui";
import type { Log } from "./log";
import type { Waiting } from "./waiting";

const badges = { queue: "Queued", reject: "Queued", steer: "Steering", interrupt: "Interrupting" };

function Entry({ message: { accepted, error }, chat }: { message: Waiting; chat: Chat }): VNode | null {
  const action = useAction();
  const [dismissed, setDismissed] = useState(false);
  if (dismissed) return null;
  const text = accepted.message || (accepted.files ?? []).map(baseName).join(", ");
  return (
    <li>
      <span class={error ? "badge bad" : "badge"}>{error ? "Not run" : badges[accepted.when_busy]}</span>
      <bdi class="clip" title={text.slice(0, 2000)}>
        {error ? text : text.slice(0, 300)}
      </bdi>
      {error ? (
        <IconButton icon={X} label="Dismiss" onClick={() => setDismissed(true)} />
      ) : (
        <IconButton icon={X} label="Withdraw" onClick={() => action.run(() => chat.withdraw(accepted.id))} />
      )}
      <Problem error={error ? `${error.message} (${error.code})` : action.error} />
    </li>
  );
}

/** The messages that wait for the agent, and those that could not begin a turn. */
export function Queue({ chat, log }: { chat: Chat; log: Log }): VNode | null {
  const { messages } = log.waiting;
  if (messages.length === 0) return null;
  return (
    <ol class="queue" aria-label="Queue" tabIndex={0}>
      {messages.map((message) => (
        <Entry key={message.accepted.seq} message={message} chat={chat} />
      ))}
    </ol>
  );
}
