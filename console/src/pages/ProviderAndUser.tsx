import type { Schemas } from "berth-sdk";
import type { VNode } from "preact";
import { useLoad } from "../hooks";
import { client } from "../server";

type Choice = Pick<Schemas["ChatOptions"], "agent" | "cli" | "provider" | "user">;

/** Chooses a new chat's provider, if more than one fits its CLI, and its user. */
export function ProviderAndUser({ choice, onChange }: { choice: Choice; onChange: (change: Choice) => void }): VNode {
  const [providers = [], agents = []] = useLoad(() => Promise.all([client.providers(), client.agents()])).value ?? [];
  const agent = agents.find(({ name }) => name === choice.agent);
  const cli = choice.agent ? agent?.cli : choice.cli;
  const fitting = providers.filter((provider) => !cli || provider.cli === cli);
  const usual = agent?.provider ?? (cli && fitting.find((provider) => provider.default)?.name);
  return (
    <div class="toolbar">
      {(fitting.length > 1 || choice.provider) && (
        <label class="inline">
          Provider
          <select
            value={choice.provider ?? ""}
            onChange={(event) => onChange({ provider: event.currentTarget.value || undefined })}
          >
            <option value="">{usual ? `Default (${usual})` : "Default"}</option>
            {fitting.map(({ name, key }) => (
              <option value={name}>{key === "missing" ? `${name} (no key)` : name}</option>
            ))}
          </select>
        </label>
      )}
      <label class="inline" title="Your own name for the person whose chat it is. Usage and budgets go by it.">
        User
        <input
          placeholder="Optional"
          value={choice.user ?? ""}
          onInput={(event) => onChange({ user: event.currentTarget.value })}
        />
      </label>
    </div>
  );
}
