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

/** Whether a call has no answer yet. */
export const isPending = ({ state }: ToolPart): boolean =>
  !/^(output-available|output-error|approval-responded)$/.test(state);

/** Whether a message is ready to be sent back. */
export function isAnswered(message: UIMessage | undefined): boolean {
  const calls = clientCallsOf(message);
  return calls.length > 0 && !calls.some(isPending);
}
