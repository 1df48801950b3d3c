import { type HarnessV1StartOptions, isHarnessV1BuiltinToolIncluded } from "@ai-sdk/harness";
import type { Call, Schemas } from "../types.js";
import { unsupported } from "./errors.js";
import { readers } from "./tools.js";

type Rule = NonNullable<Schemas["Chat"]["approval_rules"]>[number];

/**
 * A session's permission mode and its filter of tools, as berth's approvals. `HarnessAgent` denies an inactive tool
 * when it is asked about, so the filter only has to make berth ask.
 */
export class Permissions {
  readonly #options: HarnessV1StartOptions;
  readonly #filterRules: Rule[] = [];

  constructor(options: HarnessV1StartOptions) {
    this.#options = options;
    const inactive = Object.keys(readers).filter((name) => !this.#isActive(name));
    if (inactive.length > 0) {
      throw unsupported(`berth cannot turn off ${inactive.join(", ")}, since the CLIs read without asking.`);
    }
    if (!this.#isActive("bash")) this.#filterRules.push({ action: "ask", command: "*" });
    if (!this.#isActive("write") || !this.#isActive("edit")) this.#filterRules.push({ action: "ask", path: "/" });
  }

  /** Adds them to a chat's fields. */
  over(fields: Schemas["ChatOptions"]): Schemas["ChatOptions"] {
    const { permissionMode = "allow-all" } = this.#options;
    const edits: Rule[] = permissionMode === "allow-edits" ? [{ action: "allow", path: "/" }] : [];
    return {
      ...fields,
      ...(permissionMode !== "allow-all" && { approvals: "always" }),
      approval_rules: [...(fields.approval_rules ?? []), ...edits, ...this.#filterRules],
      tools: { ...fields.tools, questions: this.#isActive("askUserQuestions") && (fields.tools?.questions ?? true) },
    };
  }

  /** Whether an active tool waits for approval only because the filter's rules also match it. */
  grants({ name, rules = [] }: Call, toolName: string, chat: Schemas["Chat"]): boolean {
    const isOurs = (rule: Rule): boolean =>
      this.#filterRules.some(({ command, path }) => command === rule.command && path === rule.path);
    const isFree = chat.approvals === "never" || (name === "edit" && this.#options.permissionMode === "allow-edits");
    return isFree && rules.length > 0 && rules.every(isOurs) && this.#isActive(toolName);
  }

  #isActive(toolName: string): boolean {
    return isHarnessV1BuiltinToolIncluded({ toolName, toolFiltering: this.#options.builtinToolFiltering });
  }
}
