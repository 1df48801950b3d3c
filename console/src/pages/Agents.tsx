import type { Schemas } from "berth-sdk";
import { Bot, Hammer, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Output } from "../chat/Output";
import { ago, bytes, cliName } from "../format";
import { useLoad } from "../hooks";
import { client } from "../server";
import { useStore } from "../store";
import { Dialog, Empty, IconButton, Loaded, Page, Spinner, Table, field } from "../ui";
import { type Build, builds, startBuild } from "./builds";

function BuildCard({ build }: { build: Build }): VNode {
  const { name, status, log, cancel } = build;
  return (
    <section class="build" aria-label={`Build of ${name}`}>
      <header>
        {status === "running" && <Spinner />}
        <strong class="clip">{name}</strong>
        <span
          role="status"
          class={`badge ${{ running: "", completed: "good", failed: "bad", cancelled: "warn" }[status]}`}
        >
          {status}
        </span>
        {status === "running" && <button onClick={cancel}>Cancel</button>}
      </header>
      {log && <Output text={log} whole={false} />}
    </section>
  );
}

function AgentTable({ agents, admin }: { agents: Schemas["AgentInfo"][]; admin: boolean }): VNode {
  if (agents.length === 0) {
    return (
      <Empty icon={Bot} title="No named agents">
        An agent has its own files, packages and instructions. <code>berth init</code> writes a <code>berth.toml</code>{" "}
        with one.
      </Empty>
    );
  }
  return (
    <Table label="Agents" columns={["Name", "CLI", "Model", "Snapshot", ""]}>
      {agents.map(({ name, cli, model, snapshot_id }) => {
        const build = (no_cache: boolean) => () =>
          startBuild(name, (options) => client.buildAgent(name, { no_cache }, options));
        return (
          <tr>
            <th scope="row">{name}</th>
            <td>{cli ? cliName(cli) : "The server's choice"}</td>
            <td>{model ?? <span class="muted">The CLI's choice</span>}</td>
            <td>{snapshot_id ? <code>{snapshot_id}</code> : <span class="muted">Built when first used</span>}</td>
            <td class="actions">
              {admin && <button onClick={build(false)}>Build</button>}
              {admin && <button onClick={build(true)}>Without cache</button>}
            </td>
          </tr>
        );
      })}
    </Table>
  );
}

function NewBuild({ snapshots, onClose }: { snapshots: Schemas["Snapshot"][]; onClose: () => void }): VNode {
  const submit = (form: FormData): Promise<void> => {
    const lines = field(form, "commands")
      .split("\n")
      .filter((line) => line.trim());
    const steps = lines.map((line) => ({ cmd: "bash", args: ["-c", line] }));
    startBuild(lines.join("; "), (options) => client.build({ base: field(form, "base"), steps }, options));
    return Promise.resolve();
  };
  return (
    <Dialog title="Build a snapshot" verb="Build" onSubmit={submit} onClose={onClose}>
      <label>
        Commands, one step to a line
        <textarea name="commands" class="mono" rows={5} required spellcheck={false} placeholder="npm install lodash" />
      </label>
      <label>
        On top of
        <select name="base">
          <option value="">The default snapshot</option>
          {snapshots.map((snapshot) => snapshot.default || <option>{snapshot.id}</option>)}
        </select>
      </label>
    </Dialog>
  );
}

export function Agents({ server }: { server: Schemas["ServerInfo"] }): VNode {
  const started = useStore(builds);
  const ended = started.filter(({ status }) => status !== "running").length;
  const agents = useLoad(() => client.agents(), [ended]);
  const snapshots = useLoad(() => client.snapshots(), [ended]);
  const [building, setBuilding] = useState(false);
  const [toDelete, setToDelete] = useState<string>();
  return (
    <Page
      title="Agents"
      lead="What chats start from: the agents of berth.toml, and every snapshot."
      actions={
        <button class="primary" onClick={() => setBuilding(true)}>
          <Hammer size={15} /> New build
        </button>
      }
    >
      <Loaded from={agents}>{(agents) => <AgentTable agents={agents} admin={server.admin} />}</Loaded>
      {started.length > 0 && <h2>Builds</h2>}
      {started.map((build) => (
        <BuildCard key={build.key} build={build} />
      ))}
      <h2>Snapshots</h2>
      <Loaded from={snapshots}>
        {(list) => (
          <Table label="Snapshots" columns={["Id", "Kind", "Source", "Size", "Made", ""]}>
            {list.map((s) => (
              <tr key={s.id}>
                <td>
                  <code>{s.id}</code>{" "}
                  {(s.default || s.in_use) && <span class="badge">{s.default ? "default" : "in use"}</span>}
                </td>
                <td>{s.kind}</td>
                <td>{s.source}</td>
                <td>{bytes(s.size)}</td>
                <td class="muted">{ago(s.created_at)}</td>
                <td class="actions">
                  {!s.default && !s.in_use && (
                    <IconButton icon={Trash2} label={`Delete ${s.id}`} onClick={() => setToDelete(s.id)} />
                  )}
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
      {building && <NewBuild snapshots={snapshots.value ?? []} onClose={() => setBuilding(false)} />}
      {toDelete && (
        <Dialog
          title="Delete this snapshot?"
          verb="Delete"
          danger
          onSubmit={() => client.deleteSnapshot(toDelete).then(snapshots.reload)}
          onClose={() => setToDelete(undefined)}
        >
          <p>
            No new chat can start from <code>{toDelete}</code>. Snapshots that were built on it stay.
          </p>
        </Dialog>
      )}
    </Page>
  );
}
