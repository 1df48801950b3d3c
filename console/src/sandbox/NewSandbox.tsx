import type { VNode } from "preact";
import { useLoad } from "../hooks";
import { go } from "../route";
import { client } from "../server";
import { Dialog, field } from "../ui";
import { NameField } from "./parts";

function portOf(text: string): number {
  if (!/^\d+$/.test(text)) throw new Error(`"${text}" is not a port's number.`);
  return Number(text);
}

function tagOf(text: string): [string, string] {
  const [name = "", ...value] = text.split("=");
  return [name.trim(), value.join("=").trim()];
}

async function make(form: FormData): Promise<void> {
  const list = (name: string, separator: RegExp): string[] => field(form, name).split(separator).filter(Boolean);
  const { id } = await client.newSandbox({
    name: field(form, "name"),
    snapshot_id: field(form, "snapshot"),
    timeout_seconds: 60 * Number(field(form, "minutes")),
    ports: list("ports", /[\s,]+/).map(portOf),
    tags: Object.fromEntries(list("tags", /\s*,\s*/).map(tagOf)),
    persistent: form.has("persistent"),
  });
  go("sandboxes", id);
}

export function NewSandbox({ onClose }: { onClose: () => void }): VNode {
  const snapshots = useLoad(() => client.snapshots());
  return (
    <Dialog title="New sandbox" verb="Make the sandbox" onSubmit={make} onClose={onClose}>
      <NameField />
      <label>
        Start from
        <select name="snapshot">
          <option value="">The default snapshot</option>
          {snapshots.value?.map((snapshot) => snapshot.default || <option>{snapshot.id}</option>)}
        </select>
      </label>
      <label>
        Minutes until it stops
        <input name="minutes" type="number" min={1} max={24 * 60} defaultValue="30" required />
      </label>
      <label>
        Public ports
        <input name="ports" placeholder="3000, 8080" autocomplete="off" />
      </label>
      <label>
        Tags
        <input name="tags" placeholder="team=web, stage=test" autocomplete="off" spellcheck={false} />
      </label>
      <label class="check">
        <input type="checkbox" name="persistent" defaultChecked />
        Keep its files when it stops
      </label>
    </Dialog>
  );
}
