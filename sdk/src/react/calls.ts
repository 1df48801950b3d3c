import type { UIMessage } from "ai";

interface ToolPart {
  toolCallId: string;
  state: string;
  providerExecuted?: boolean;
}

/** The parts of a message's last step that are for the page to answer. */
export function clientCallsOf(message: UIMessage | undefined): ToolPart[] {
  const parts = message?.role === "assistant" ? message.parts : [];
  return (parts.slice(parts.map((part) => part.type).lastIndexOf("step-start") + 1) as Partial<ToolPart>[]).filter(
    (part): part is ToolPart => !!part.toolCallId && (!part.providerExecuted || !!part.state?.startsWith("approval-")),
  );
}

/** The ids of a message's calls that the agent has gone on from. */
export function deliveredCallsOf(message: UIMessage): string[] {
  const open = clientCallsOf(message) as unknown[];
  return (message.parts as Partial<ToolPart>[]).flatMap((part) => (open.includes(part) ? [] : (part.toolCallId ?? [])));
}

/** Whether a call has no answer yet. */
export const isPending = ({ state }: ToolPart): boolean =>
  !/^(output-available|output-error|approval-responded)$/.test(state);

/** Whether a message is ready to be sent back. */
export function isAnswered(message: UIMessage | undefined): boolean {
  const calls = clientCallsOf(message);
  return calls.length > 0 && !calls.some(isPending);
}
