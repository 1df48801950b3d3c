import type { Schemas } from "berth-sdk";
import { Bot, Hammer, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { CliTitle } from "../clis";
import { ago, bytes } from "../format";
import { useLoad, usePoll } from "../hooks";
import { client } from "../server";
import { useStore } from "../store";
import { Dialog, Empty, IconButton, Loaded, Page, Table, field } from "../ui";
import { BuildCard, BuildTable, tones } from "./BuildList";
import { buildAgent, buildSnapshot, builds, close, followRunning } from "./builds";

function State({ version, running }: { version: Schemas["AgentVersion"]; running: boolean }): VNode {
  const { status, snapshot_id } = version;
  if (running) return <span class="badge">building</span>;
  if (status === "unbuilt") return <span class="muted">Built when first used</span>;
  return snapshot_id && status === "ready" ? (
    <code>{snapshot_id}</code>
  ) : (
    <span class={`badge ${tones[status]}`}>{status}</span>
  );
}

interface AgentProps {
  running: Schemas["BuildInfo"][];
}

const isBuilding = (running: Schemas["BuildInfo"][], name: string, version: number): boolean =>
  running.some(({ agent, agent_version }) => agent === name && agent_version === version);

function Versions({
  agent,
  running,
  onClose,
}: AgentProps & { agent: Schemas["AgentInfo"]; onClose: () => void }): VNode {
  const versions = useLoad(() => client.agentVersions(agent.name), [agent]);
  return (
    <Dialog title={`Versions of ${agent.name}`} verb="Close" onClose={onClose}>
      <Loaded from={versions}>
        {(list) => (
          <Table label="Versions" columns={["Version", "Snapshot", "Made"]}>
            {list.map((each) => (
              <tr key={each.version}>
                <th scope="row">
                  {each.version} {each.version === agent.default_version && <span class="badge">for new chats</span>}
                </th>
                <td title={each.error?.message}>
                  <State version={each} running={isBuilding(running, agent.name, each.version)} />
                </td>
                <td class="muted">{ago(each.created_at)}</td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
    </Dialog>
  );
}

function AgentTable({
  agents,
  admin,
  running,
}: AgentProps & { agents: Schemas["AgentInfo"][]; admin: boolean }): VNode {
  const [shown, setShown] = useState<string>();
  if (agents.length === 0) {
    return (
      <Empty icon={Bot} title="No named agents">
        An agent has its own files, packages and instructions. <code>berth init</code> writes a <code>berth.toml</code>{" "}
        with one, and <code>berth agents apply</code> sends it to a server.
      </Empty>
    );
  }
  const opened = agents.find(({ name }) => name === shown);
  return (
    <>
      <Table label="Agents" columns={["Name", "Version", "CLI", "Model", "Snapshot", ""]}>
        {agents.map((agent) => {
          const { name, cli, model, version, default_version } = agent;
          const mayBuild = admin || agent.origin === "api";
          return (
            <tr key={name}>
              <th scope="row">
                {name} {agent.origin === "file" && <span class="badge">berth.toml</span>}
              </th>
              <td>
                {version} {default_version !== version && <span class="muted">(new chats get {default_version})</span>}
              </td>
              <td>{cli ? <CliTitle name={cli} /> : "The server's choice"}</td>
              <td>{model ?? <span class="muted">The CLI's choice</span>}</td>
              <td>
                <State version={agent} running={isBuilding(running, name, version)} />
              </td>
              <td class="actions">
                <button onClick={() => setShown(name)}>Versions</button>
                {mayBuild && <button onClick={() => buildAgent(name, {})}>Build</button>}
                {mayBuild && <button onClick={() => buildAgent(name, { no_cache: true })}>Without cache</button>}
              </td>
            </tr>
          );
        })}
      </Table>
      {opened && <Versions agent={opened} running={running} onClose={() => setShown(undefined)} />}
    </>
  );
}

function NewBuild({ snapshots, onClose }: { snapshots: Schemas["Snapshot"][]; onClose: () => void }): VNode {
  const submit = (form: FormData): Promise<void> => {
    const lines = field(form, "commands")
      .split("\n")
      .filter((line) => line.trim());
    const steps = lines.map((line) => ({ cmd: "bash", args: ["-c", line] }));
    buildSnapshot(lines.join("; "), { base: field(form, "base"), steps });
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
  const shown = useStore(builds);
  const recent = useLoad(() => client.builds({ limit: 20 }), [shown.map(({ id, status }) => `${id} ${status}`).join()]);
  usePoll(recent.reload, 5000); // A chat or a command may start one.
  const list = recent.value?.builds ?? [];
  useEffect(() => followRunning(list), [recent.value]);
  useEffect(() => () => close(({ own }) => !own), []);
  const ended = list.flatMap(({ id, status }) => (status === "running" ? [] : [id])).join();
  const agents = useLoad(() => client.agents(), [ended]);
  const snapshots = useLoad(() => client.snapshots(), [ended]);
  const running = list.filter(({ status }) => status === "running");
  const [building, setBuilding] = useState(false);
  const [toDelete, setToDelete] = useState<string>();
  return (
    <Page
      title="Agents"
      lead="What chats start from: the named agents, and every snapshot."
      actions={
        <button class="primary" onClick={() => setBuilding(true)}>
          <Hammer size={15} /> New build
        </button>
      }
    >
      <Loaded from={agents}>{(agents) => <AgentTable agents={agents} admin={server.admin} running={running} />}</Loaded>
      {shown.length + list.length > 0 && <h2>Builds</h2>}
      {shown.map((build) => (
        <BuildCard key={build.key} build={build} />
      ))}
      {list.length > 0 && <BuildTable list={list} />}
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
