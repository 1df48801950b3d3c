import type { Schemas } from "berth-sdk";
import type { VNode } from "preact";

/** Whether a stop keeps its files. A chat's always stay. */
export const keepsFiles = ({ persistent, chat_id }: Schemas["Sandbox"]): boolean => persistent || Boolean(chat_id);

export const Status = ({ status }: Pick<Schemas["Sandbox"], "status">): VNode => (
  <span class={`badge ${status === "running" ? "good" : ""}`}>{status}</span>
);

export const Tags = ({ tags }: Pick<Schemas["Sandbox"], "tags">): VNode => (
  <div class="tags">
    {Object.entries(tags).map(([name, value]) => (
      <span class="badge clip">{value ? `${name}=${value}` : name}</span>
    ))}
  </div>
);

export const NameField = (): VNode => (
  <label>
    Name
    <input name="name" placeholder="By default, its id" autocomplete="off" spellcheck={false} />
  </label>
);
