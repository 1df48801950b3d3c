import type { Chat, Question, QuestionCall, Schemas } from "berth-sdk";
import { MessageCircleQuestion } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useAction } from "../hooks";
import { Problem, Spinner } from "../ui";

/** What has been ticked and typed for one question. */
interface Reply {
  chosen: string[];
  typed: string;
}

const noReply: Reply = { chosen: [], typed: "" };

const answerOf = ({ chosen, typed }: Reply): string[] => (typed.trim() ? [...chosen, typed.trim()] : chosen);

function Field(props: { question: Question; name: string; reply: Reply; onChange: (reply: Reply) => void }): VNode {
  const { question, header, options = [], multiple } = props.question;
  const { chosen, typed } = props.reply;
  const choose = (label: string): void => {
    const others = chosen.filter((other) => other !== label);
    const toggled = chosen.includes(label) ? others : [...chosen, label];
    props.onChange(multiple ? { chosen: toggled, typed } : { chosen: [label], typed: "" });
  };
  const hint = options.length > 0 ? "Something else" : "Your answer";
  return (
    <fieldset>
      <legend>
        {header && <span class="badge">{header}</span>} {question}
      </legend>
      {options.map(({ label, description }) => (
        <label class="check">
          <input
            type={multiple ? "checkbox" : "radio"}
            name={props.name}
            checked={chosen.includes(label)}
            onChange={() => choose(label)}
          />
          <span>
            {label} {description && <small class="muted">{description}</small>}
          </span>
        </label>
      ))}
      <input
        aria-label={hint}
        placeholder={hint}
        value={typed}
        onInput={(event) => props.onChange({ chosen: multiple ? chosen : [], typed: event.currentTarget.value })}
      />
    </fieldset>
  );
}

export function QuestionForm({ call, chat }: { call: QuestionCall; chat: Chat }): VNode {
  const { questions } = call.input;
  const action = useAction();
  const [replies, setReplies] = useState(questions.map(() => noReply));
  const complete = replies.every((reply, i) => questions[i]!.multiple || answerOf(reply).length > 0);
  const submit = (event: Event): void => {
    event.preventDefault();
    const answers = Object.fromEntries(questions.map(({ id }, i) => [id, answerOf(replies[i]!)]));
    action.run(() => chat.answerQuestions(call.id, answers));
  };
  const skip = (): void => action.run(() => chat.answer(call.id, { error: "The user chose not to answer." }));
  return (
    <form class="approval questions" aria-label="Questions" onSubmit={submit}>
      <strong role="alert">
        <MessageCircleQuestion size={16} /> The agent asks
      </strong>
      {questions.map((question, i) => (
        <Field
          question={question}
          name={`question ${i}`}
          reply={replies[i]!}
          onChange={(reply) => setReplies((all) => all.with(i, reply))}
        />
      ))}
      <Problem error={action.error} />
      <footer>
        <button class="primary" disabled={!complete}>
          {action.busy && <Spinner />} Answer
        </button>
        <button type="button" onClick={skip}>
          Skip
        </button>
      </footer>
    </form>
  );
}

export function AnsweredQuestions({ call, end }: { call: QuestionCall; end: Schemas["CallAnswered"] }): VNode {
  const { answers = {} } = (end.output ?? {}) as { answers?: Record<string, string | string[]> };
  const none = end.reason ? "No answer" : "Skipped";
  return (
    <dl class="answers">
      {call.input.questions.map(({ id, question }) => (
        <>
          <dt>{question}</dt>
          <dd>{Object.hasOwn(answers, id) ? [answers[id]].flat().join(", ") : <i class="muted">{none}</i>}</dd>
        </>
      ))}
    </dl>
  );
}
