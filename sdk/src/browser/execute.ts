import { Batch, type Target, inTurn } from "./batch.js";
import { button, isGuarded } from "./button.js";
import { isDisabled, isReadOnly, widgetOf } from "./control.js";
import { describe } from "./field.js";
import { record } from "./history.js";
import { labels } from "./label.js";
import { type Entry, labelOf, markOf } from "./listing.js";
import { BEHIND_DIALOG, Locator } from "./locator.js";
import { Refusal } from "./refusal.js";
import { type Scope, isExcluded, scopeOf } from "./scope.js";
import { is, matches } from "./tree.js";
import type { Action, Field, PageOptions, Report, Root } from "./types.js";
import { until } from "./wait.js";
import { chooseRadio, radio } from "./widgets/checkbox.js";
import { combobox } from "./widgets/combobox.js";
import { parseIso } from "./widgets/date.js";
import { slider } from "./widgets/slider.js";

/**
 * Applies actions in order, as a person would, and reads each value back. One that is malformed, cannot apply or does
 * not take is skipped with a warning, and the rest go on. It rejects only for bad options, or when `confirm` throws.
 */
export function execute(actions: Action[], options?: PageOptions): Promise<Report>;
/** The form that `@giselles-ai/browser-tool` has. `fields` never adds to what can be reached. */
export function execute(actions: Action[], fields: Field[], root?: Root): Promise<Report>;
export function execute(actions: Action[], second: PageOptions | Field[] = {}, root?: Root): Promise<Report> {
  return Array.isArray(second) ? run({ actions, fields: second }, { root }) : run({ actions }, second);
}

/** Runs the agent's input to `executeFormActions`, which may have any shape. `onStart` precedes the first action. */
export async function run(input: unknown, options: PageOptions, onStart?: () => void): Promise<Report> {
  const scope = scopeOf(options);
  const { actions: given, fields } = asRecord(input);
  if (!Array.isArray(given)) return { applied: 0, skipped: 0, warnings: ["actions must be a list."] };
  const actions = Array.from(given, parseAction);
  const echoed = Array.isArray(fields) ? fields.map(asRecord) : [];
  const locator = new Locator(scope, new Map(echoed.map((field) => [field.fieldId, field.label])));
  const confirmed = await confirm(
    actions.filter((action) => !!action),
    locator,
    scope,
  );

  return inTurn(async () => {
    onStart?.();
    locator.invalidateModal();
    const batch = new Batch(scope, locator);
    for (const [index, action] of actions.entries()) {
      const name = `Action ${index + 1}${action ? ` (${action.fieldId})` : ""}`;
      await batch.attempt(name, async () => {
        if (!action)
          throw new Refusal('it needs an action ("fill", "select" or "click"), a fieldId and a string value');
        if (!confirmed) throw new Refusal("the user declined");
        // The last action's popup may be a dialog that is still closing.
        await until(() => !index || locator.find(action.fieldId) !== BEHIND_DIALOG, 600);
        const target = locator.find(action.fieldId);
        if (target instanceof Refusal) throw target;
        let [element, entry] = target;
        const { kind } = widgetOf(element);
        // Any radio stands for its group, even one that cannot itself be chosen.
        if (kind === "radio" && action.action !== "click") {
          element = chooseRadio(element as HTMLInputElement, action.value, scope);
          entry = locator.entryOf(element) ?? entry;
        }
        const value = valueOf(action, element, scope);
        if (value === undefined) await batch.press(() => toPress(element, entry, confirmed, scope));
        else {
          const trusted = !!(markOf(element) || options.confirm);
          await batch.write(name, { element, entry, trusted }, value, (job) =>
            widgetOf(element).write(element, value, job),
          );
        }
        notify(() => options.onAction?.(action, element));
      });
    }
    const report = await batch.finish();
    record(report, batch.changes, scope);
    notify(() => options.onReport?.(report));
    return report;
  });
}

/** Asks the app, if it wants to be asked. It returns the fields that the app has agreed to, or undefined for a no. */
async function confirm(actions: Action[], locator: Locator, scope: Scope): Promise<Field[] | undefined> {
  const { confirm, signal } = scope.options;
  if (!confirm || !actions.length || signal?.aborted) return [];
  const targets = actions.map(({ fieldId }) => locator.find(fieldId)).filter((target) => Array.isArray(target));
  const fields = describe(new Map(targets), scope);
  const stopped = new Promise((resolve) => signal?.addEventListener("abort", () => resolve(false)));
  return (await Promise.race([confirm(actions, fields), stopped])) ? fields : undefined;
}

/** What an action is to write, or undefined if it only presses. It throws a Refusal if the element takes neither. */
function valueOf(action: Action, element: Element, scope: Scope): string | undefined {
  const widget = widgetOf(element);
  if (isDisabled(element)) throw new Refusal("it is disabled");
  // A field that cannot be typed into may have a list or a calendar.
  const mayPick =
    action.action !== "click" && (widget === combobox || (widget.kind === "text" && parseIso(action.value)));
  const isWorkable = (mayPick && !matches(element, "[type=date]")) || (widget === slider && is(element, "input"));
  if (isReadOnly(element) && !isWorkable) throw new Refusal("it is read-only");
  if (widget === radio) return "true";
  // Models mix up fill and select, and the kind of field leaves no doubt about what is meant.
  if (action.action !== "click") return action.value;
  if (widget !== button && widget.kind === "checkbox") return `${!widget.read(element, scope)}`;
  if (widget === button || (matches(element, "input,textarea,select") && widget !== combobox)) return undefined;
  throw new Refusal("it takes a value, and is opened for you");
}

/** Throws a Refusal if an element may not be pressed. */
function toPress(element: Element, entry: Entry, confirmed: Field[], scope: Scope): Target {
  if (is(element, "label") && element.control && isExcluded(element.control, scope)) {
    throw new Refusal("it is out of reach");
  }
  if (markOf(element) || widgetOf(element) !== button) return { element, entry, trusted: !!markOf(element) };
  // It is judged as it is now, since the button that said "Next" may say "Submit".
  const label = labelOf(element, labels(scope));
  if (!isGuarded(element, label)) return { element, entry };
  if (confirmed.some((field) => field.guarded && field.fieldId === entry.id && field.label === label))
    return { element, entry, trusted: true };
  throw new Refusal("it may submit, navigate or destroy, so it is not in the snapshot; ask the user to press it");
}

/** The action has applied, so a fault in the app's callback goes to the console and not into the report. */
function notify(callback: () => void): void {
  try {
    callback();
  } catch (error) {
    reportError(error);
  }
}

function parseAction(input: unknown): Action | undefined {
  const { action, fieldId, value } = asRecord(input);
  if (typeof fieldId !== "string" || !fieldId) return undefined;
  if (action === "click") return { action, fieldId };
  return (action === "fill" || action === "select") && typeof value === "string"
    ? { action, fieldId, value }
    : undefined;
}

export function asRecord(input: unknown): Record<string, unknown> {
  return Object(input) as Record<string, unknown>;
}
