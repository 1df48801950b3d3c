import type { UIMessage } from "ai";
import type { Question } from "../types.js";

interface ToolPart {
  toolCallId: string;
  state: string;
  providerExecuted?: boolean;
  approval?: { id: string };
}

interface QuestionPart extends ToolPart {
  input: { questions: Question[] };
}

function lastStepOf(message: UIMessage | undefined): UIMessage["parts"] {
  const parts = message?.role === "assistant" ? message.parts : [];
  return parts.slice(parts.map((part) => part.type).lastIndexOf("step-start") + 1);
}

/** The parts of a message's last step that are for the page to answer. */
export function clientCallsOf(message: UIMessage | undefined): ToolPart[] {
  return (lastStepOf(message) as Partial<ToolPart>[]).filter(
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

/** Whether a call has the agent's questions. */
export const asksUser = (name: string, input: unknown): boolean =>
  name === "askUser" && Array.isArray((input as Partial<QuestionPart["input"]> | undefined)?.questions);

/** The call with questions that a message ends with, if it has no answer yet. */
export function questionCallOf(message: UIMessage | undefined): QuestionPart | undefined {
  return lastStepOf(message).find((part) => {
    if (!("toolCallId" in part) || part.state !== "input-available") return false;
    return asksUser(part.type === "dynamic-tool" ? part.toolName : part.type.slice("tool-".length), part.input);
  }) as QuestionPart | undefined;
}
