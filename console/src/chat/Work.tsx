import { type Chat, type Schemas, isQuestion } from "berth-sdk";
import { Brain, ChevronRight, FilePen, Plug, ShieldQuestion, SquareTerminal, Wrench } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { useAction } from "../hooks";
import { Problem, Spinner } from "../ui";
import { EditDiff } from "./Diff";
import type { Call, Tool } from "./log";
import { Markdown } from "./Markdown";
import { Output } from "./Output";
import { AnsweredQuestions, QuestionForm } from "./Questions";

/** Its content is made only while it is open. */
function Fold(props: { summary: VNode; open?: boolean; children: () => ComponentChildren }): VNode {
  const [open, setOpen] = useState(props.open);
  return (
    <details class="fold" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {props.summary}
        <ChevronRight size={14} class="chevron" />
      </summary>
      {open && props.children()}
    </details>
  );
}

export const Reasoning = ({ text }: { text: string }): VNode => (
  <Fold
    summary={
      <>
        <Brain size={15} />
        <span class="clip muted">Reasoning</span>
      </>
    }
  >
    {() => <Markdown text={text} />}
  </Fold>
);

/** The command or the path that an input is about. */
function subjectOf(input: unknown): string | undefined {
  const { command, path } = (input ?? {}) as Record<string, unknown>;
  return [command, path].find((value) => typeof value === "string");
}

const asText = (input: unknown): string => JSON.stringify(input, null, 2);

const icons = { command: SquareTerminal, edit: FilePen, mcp: Plug, other: Wrench };

function statusOf({ finished }: Tool): VNode {
  if (!finished) return <Spinner />;
  const { exit_code: code, is_error: failed } = finished;
  return (
    <span class={`badge ${failed || code ? "bad" : "good"}`}>
      {code === undefined ? (failed ? "failed" : "done") : `exit ${code}`}
    </span>
  );
}

const describeRules = (rules: Schemas["Rule"][] = []): string =>
  rules.map(({ action, command, path, tool }) => `${action} ${command ?? path ?? tool}`).join("; ");

/** Says what has settled an approval with no question, unless that was the chat's default. */
function Decision({ decided: { approved, rules, remembered } }: { decided: Schemas["ApprovalDecided"] }): VNode | null {
  if (!rules && !remembered) return null;
  return (
    <span class={`badge ${approved ? "" : "bad"}`} title={describeRules(rules)}>
      {approved ? "approved" : "denied"} {rules ? "by a rule" : "as before"}
    </span>
  );
}

/** `children` show the work of its subagent. */
export function ToolView({ tool, children }: { tool: Tool; children: ComponentChildren }): VNode {
  const diff = tool.finished?.diff ?? tool.started.diff;
  const delegates = tool.inner.length > 0;
  const { kind, name, input } = tool.started;
  const Icon = icons[kind] ?? Wrench;
  const subject = (kind === "command" || kind === "edit" ? subjectOf(input) : undefined) ?? name;
  const summary = (
    <>
      <Icon size={15} />
      <code class="clip subject">{subject.slice(0, 300)}</code>
      {tool.decided && <Decision decided={tool.decided} />}
      {statusOf(tool)}
    </>
  );
  return (
    <Fold key={delegates} summary={summary} open={kind === "command" || delegates || diff !== undefined}>
      {() => (
        <>
          {diff ? <EditDiff diff={diff} /> : kind !== "command" && <Output text={asText(input)} whole />}
          {delegates && (
            <div class="inside" role="group" aria-label="Subagent">
              {children}
            </div>
          )}
          {kind === "command" && subject.length > 300 && <Output text={`$ ${subject}`} whole />}
          {tool.output && (!diff || tool.finished?.is_error) && (
            <Output text={tool.output} whole={tool.finished !== undefined} />
          )}
        </>
      )}
    </Fold>
  );
}

export function CallView({ call: { requested, answered }, chat }: { call: Call; chat: Chat }): VNode | null {
  const action = useAction();
  if (isQuestion(requested)) {
    return answered ? (
      <AnsweredQuestions call={requested} end={answered} />
    ) : (
      <QuestionForm call={requested} chat={chat} />
    );
  }
  if (requested.kind === "tool") {
    return answered ? null : (
      <p class="status">
        <Spinner /> Waiting for the page to answer <code>{requested.name}</code>
      </p>
    );
  }
  const what = requested.name === "mcp" ? "tool call" : requested.name;
  if (answered) {
    const verdict = answered.approved ? "was approved" : answered.reason ? "got no answer" : "was denied";
    return (
      <p class="status">
        <ShieldQuestion size={15} /> The {what} {verdict}
        {answered.remember && ", for this whole chat"}.
      </p>
    );
  }
  const { cwd } = (requested.input ?? {}) as { cwd?: string };
  const answer = (approved: boolean, remember?: boolean) => () =>
    action.run(() => chat.answer(requested.id, { approved, remember }));
  return (
    <div class="approval" role="group" aria-label="Approval">
      <strong role="alert">
        <ShieldQuestion size={16} /> Allow this {what}?
      </strong>
      <pre tabIndex={0}>
        {requested.diff ?? ((what === "command" && subjectOf(requested.input)) || asText(requested.input))}
      </pre>
      {what === "command" && cwd && (
        <p class="muted">
          In the directory <code>{cwd}</code>
        </p>
      )}
      {requested.paths && <p class="muted">Files: {requested.paths.join(", ")}</p>}
      {requested.rules && <p class="muted">Because of the rule: {describeRules(requested.rules)}</p>}
      <Problem error={action.error} />
      <footer>
        <button class="primary" onClick={answer(true)}>
          Approve
        </button>
        <button onClick={answer(true, true)} title="Approve this, and the same again in this chat">
          Always
        </button>
        <button onClick={answer(false)}>Deny</button>
        <button onClick={answer(false, true)} title="Deny this, and the same again in this chat">
          Never
        </button>
      </footer>
    </div>
  );
}
