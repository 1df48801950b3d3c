import type { UseChatHelpers } from "@ai-sdk/react";
import type { UIMessage } from "ai";
import type { Answer, Answers, Question } from "../types.js";
import { questionCallOf } from "./calls.js";
import type { ChatConnection } from "./connection.js";

export interface QuestionHelpers {
  /** What the agent has asked, and waits to be told. It is empty otherwise. */
  questions: Question[];
  /** Answers them. If it rejects, as for an answer that is missing, they still wait. */
  answerQuestions: (answers: Answers) => Promise<void>;
  /** Lets the agent go on with no answer. It reads the reason. */
  declineQuestions: (reason?: string) => Promise<void>;
}

const none: Question[] = [];

/** The questions that a chat's last message ends with, and the ways to end their call. */
export function questionsOf<Message extends UIMessage>(
  connection: ChatConnection,
  { messages, addToolOutput }: UseChatHelpers<Message>,
): QuestionHelpers {
  const call = questionCallOf(messages.at(-1));

  /** The native route refuses an answer that does not fit, where useChat's would pass the refusal on to the agent. */
  async function end(answer: Answer): Promise<void> {
    if (!call) return;
    const { toolCallId, providerExecuted } = call;
    // useChat goes on only from a call of its own. For any other, the page catches up as if another had answered.
    if (providerExecuted) return void (await connection.answer(toolCallId, answer));
    const { output, error } = await connection.answerOwn(toolCallId, answer);
    const result = error === undefined ? { output } : { state: "output-error", errorText: error };
    await addToolOutput({ tool: "askUser", toolCallId, ...result } as never);
  }

  return {
    questions: call?.input.questions ?? none,
    answerQuestions: (answers) => end({ output: { answers } }),
    declineQuestions: (reason) => end({ error: reason || "The user chose not to answer." }),
  };
}
