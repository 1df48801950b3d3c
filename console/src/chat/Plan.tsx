import type { Effort, PlanStep } from "berth-sdk";
import { Circle, CircleCheck, CircleDot } from "lucide-preact";
import type { VNode } from "preact";
import { useLacks } from "../clis";
import type { Draft } from "./draft";
import { Output } from "./Output";

const looks = {
  pending: { Icon: Circle, label: "To do" },
  in_progress: { Icon: CircleDot, label: "In progress" },
  completed: { Icon: CircleCheck, label: "Done" },
};

export const Plan = ({ steps }: { steps: PlanStep[] }): VNode => (
  <ol class="plan" aria-label="To-do list">
    {steps.map(({ text, status }) => {
      const { Icon, label } = looks[status] ?? looks.pending;
      return (
        <li data-status={status}>
          <Icon size={15} role="img" aria-label={label} aria-hidden={false} />
          <span>{text}</span>
        </li>
      );
    })}
  </ol>
);

export const Result = ({ value }: { value: unknown }): VNode => (
  <div class="result" role="group" aria-label="Result">
    <span class="badge good">Result</span>
    <Output text={JSON.stringify(value, null, 2)} whole />
  </div>
);

/** The switches for what holds for the next message only. */
export function TurnSwitches({ draft }: { draft: Draft }): VNode {
  const { plans = false, schema, effort = "" } = draft.value;
  const lacksEffort = useLacks("effort");
  return (
    <>
      <select
        aria-label="Effort"
        disabled={lacksEffort && !effort}
        title="How hard the model thinks"
        value={effort}
        onChange={({ currentTarget: { value } }) => draft.change({ effort: value ? (value as Effort) : undefined })}
      >
        <option value="">Effort</option>
        {["low", "medium", "high", "xhigh", "max"].map((level) => (
          <option>{level}</option>
        ))}
      </select>
      <label class="check" title="The agent reads and plans, and cannot change a file">
        <input type="checkbox" checked={plans} onChange={() => draft.change({ plans: !plans })} />
        Plan only
      </label>
      <label class="check" title="The turn ends with JSON that fits a schema">
        <input
          type="checkbox"
          checked={schema !== undefined}
          onChange={() => draft.change({ schema: schema === undefined ? '{"type": "object"}' : undefined })}
        />
        JSON
      </label>
    </>
  );
}

export const SchemaBox = ({ draft }: { draft: Draft }): VNode | null =>
  draft.value.schema === undefined ? null : (
    <textarea
      class="schema"
      aria-label="Output schema"
      rows={3}
      spellcheck={false}
      value={draft.value.schema}
      onInput={(event) => draft.change({ schema: event.currentTarget.value })}
    />
  );
