import { change } from "./change.js";
import { valueOf } from "./control.js";
import { describe } from "./field.js";
import { labels } from "./label.js";
import { Locator } from "./locator.js";
import { Refusal } from "./refusal.js";
import { type Scope, scopeOf } from "./scope.js";
import { isSensitive } from "./sensitive.js";
import type { Action, Field, PageOptions, Report, Root } from "./types.js";

/**
 * Applies actions in order, and lets the page render after each. One that is malformed or cannot apply is skipped
 * with a warning, and the rest go on. It rejects only for bad options, or when `confirm` throws.
 */
export function execute(actions: Action[], options?: PageOptions): Promise<Report>;
/** The form that `@giselles-ai/browser-tool` has. `fields` never adds to what can be reached. */
export function execute(actions: Action[], fields: Field[], root?: Root): Promise<Report>;
export function execute(actions: Action[], second: PageOptions | Field[] = {}, root?: Root): Promise<Report> {
  return Array.isArray(second) ? run({ actions, fields: second }, { root }) : run({ actions }, second);
}

/** Runs the agent's input to `executeFormActions`, which may have any shape. */
export async function run(input: unknown, options: PageOptions): Promise<Report> {
  const scope = scopeOf(options);
  const { actions: given, fields } = asRecord(input);
  if (!Array.isArray(given)) return { applied: 0, skipped: 0, warnings: ["actions must be a list."] };
  const actions = Array.from(given, parseAction);
  const echoed = Array.isArray(fields) ? fields.map(asRecord) : [];
  const locator = new Locator(scope, new Map(echoed.map((field) => [field.fieldId, field.label])));

  const wellFormed = actions.filter((action) => !!action);
  let declined = false;
  if (options.confirm && wellFormed.length) {
    const targets = wellFormed.map(({ fieldId }) => locator.find(fieldId));
    const found = new Map(targets.filter((target) => Array.isArray(target)));
    declined = !(await options.confirm(wellFormed, describe(found, scope)));
    locator.invalidate();
  }

  const report: Report = { applied: 0, skipped: 0, warnings: [] };
  for (const [index, action] of actions.entries()) {
    try {
      if (!action) throw new Refusal('it needs an action ("fill", "select" or "click"), a fieldId and a string value');
      if (declined) throw new Refusal("the user declined");
      const element = await apply(action, locator, scope);
      report.applied++;
      notify(options, action, element);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      report.skipped++;
      report.warnings.push(`Action ${index + 1}${action ? ` (${action.fieldId})` : ""} was skipped: ${error.message}.`);
    }
  }
  return report;
}

async function apply(action: Action, locator: Locator, scope: Scope): Promise<Element> {
  const target = locator.find(action.fieldId);
  if (target instanceof Refusal) throw target;
  const { element, from } = change(target[0], action, scope);
  await nextTask();
  locator.invalidate();
  if (from !== undefined && element.isConnected && valueOf(element) === from) {
    // For a secret, this would tell the agent whether it had guessed the value.
    if (!isSensitive(element, labels(scope).of(element))) throw new Refusal("the page kept the old value");
  }
  return element;
}

/** The action has applied, so a fault in the app's callback goes to the console and not into the report. */
function notify(options: PageOptions, action: Action, element: Element): void {
  try {
    options.onAction?.(action, element);
  } catch (error) {
    reportError(error);
  }
}

/** Frameworks have rendered by then. A timer or an animation frame would crawl or stop in a background tab. */
function nextTask(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(null);
  });
}

function parseAction(input: unknown): Action | undefined {
  const { action, fieldId, value } = asRecord(input);
  if (typeof fieldId !== "string" || !fieldId) return undefined;
  if (action === "click") return { action, fieldId };
  return (action === "fill" || action === "select") && typeof value === "string"
    ? { action, fieldId, value }
    : undefined;
}

function asRecord(input: unknown): Record<string, unknown> {
  return Object(input) as Record<string, unknown>;
}
