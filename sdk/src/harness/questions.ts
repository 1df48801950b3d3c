import { type HarnessV1QuestionsToolInput, harnessV1QuestionsToolOutputSchema as outputSchema } from "@ai-sdk/harness";
import type { Answer, QuestionCall } from "../types.js";

export const questionsTool = "askUserQuestions";

/** A call's questions in the contract's form. An option's id is its label. */
export const questionsOf = ({ input }: QuestionCall): HarnessV1QuestionsToolInput => ({
  allowPartialAnswers: true,
  questions: input.questions.map(({ options, multiple = false, ...question }) => ({
    ...question,
    options: options?.map((option) => ({ id: option.label, ...option })),
    allowMultiple: multiple,
    allowFreeForm: true,
  })),
});

/** berth wants an answer to every question, and only one unless it takes several. */
export function answerTo({ input }: QuestionCall, output: unknown): Answer {
  const { data, error } = outputSchema.safeParse(output);
  if (!data) return { error: `The answer does not fit the tool ${questionsTool}: ${error.message}` };
  if (!("answers" in data)) return { error: `The user ${data.action}.` };
  const answers = input.questions.map(({ id, multiple }) => {
    const { optionIds = [], freeform = "" } = data.answers[id] ?? {};
    const given = [...optionIds, freeform].filter((text) => text.trim());
    return [id, multiple && id in data.answers ? given : [given.join("; ") || "(none given)"]] as const;
  });
  return { output: { answers: Object.fromEntries(answers) } };
}
