import type { Schemas, Workspace } from "berth-sdk";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Output } from "../chat/Output";
import { useAction, useLoad, usePoll } from "../hooks";
import { Dialog, Loaded, Problem, Table } from "../ui";

const badges: Record<Schemas["ServiceInfo"]["state"], string> = {
  stopped: "",
  starting: "warn",
  ready: "good",
  failed: "bad",
};

function Log({ workspace, name }: { workspace: Workspace; name: string }): VNode {
  const log = useLoad(() => workspace.serviceLog(name));
  usePoll(log.reload, 1500);
  return (
    <Loaded from={log}>
      {(text) => (text ? <Output text={text} whole /> : <p class="muted">It has printed nothing.</p>)}
    </Loaded>
  );
}

export function Services({ workspace }: { workspace: Workspace }): VNode {
  const services = useLoad(() => workspace.services());
  usePoll(services.reload, 1500);
  const restart = useAction();
  const [logOf, setLogOf] = useState<string>();
  if (!services.value?.length) return <Problem error={services.error} />;
  return (
    <>
      <h2>Services</h2>
      <Problem error={restart.error} />
      <Table label="Services" columns={["Name", "Command", "Port", "State", ""]}>
        {services.value.map(({ name, cmd, args = [], port, state, error }) => (
          <tr key={name}>
            <th scope="row">{name}</th>
            <td class="wrap">
              <code>{[cmd, ...args].join(" ")}</code>
              {error && <p class="muted">{error}</p>}
            </td>
            <td>{port}</td>
            <td>
              <span class={`badge ${badges[state]}`}>{state}</span>
            </td>
            <td class="actions">
              <button onClick={() => setLogOf(name)}>Log</button>
              <button onClick={() => restart.run(() => workspace.restartService(name).then(services.reload))}>
                Restart
              </button>
            </td>
          </tr>
        ))}
      </Table>
      {logOf && (
        <Dialog title={`The log of ${logOf}`} verb="Close" onClose={() => setLogOf(undefined)}>
          <Log workspace={workspace} name={logOf} />
        </Dialog>
      )}
    </>
  );
}
