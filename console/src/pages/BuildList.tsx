import type { Schemas } from "berth-sdk";
import { X } from "lucide-preact";
import type { VNode } from "preact";
import { Output } from "../chat/Output";
import { ago, duration } from "../format";
import { useAction } from "../hooks";
import { IconButton, Problem, Spinner, Table } from "../ui";
import { type Build, cancel, close, nameOf, openLog } from "./builds";

export const tones = { running: "", unbuilt: "", completed: "good", ready: "good", failed: "bad", cancelled: "warn" };

export function BuildCard({ build }: { build: Build }): VNode {
  const { name, status, log } = build;
  const action = useAction();
  return (
    <section class="build" aria-label={`Build of ${name}`}>
      <header>
        {status === "running" && <Spinner />}
        <strong class="clip">{name}</strong>
        <span role="status" class={`badge ${tones[status]}`}>
          {status}
        </span>
        {status === "running" ? (
          <button onClick={() => action.run(() => cancel(build))}>Cancel</button>
        ) : (
          <IconButton icon={X} label="Close this log" onClick={() => close((other) => other === build)} />
        )}
      </header>
      <Problem error={action.error} />
      {log && <Output text={log} whole={false} />}
    </section>
  );
}

export function BuildTable({ list }: { list: Schemas["BuildInfo"][] }): VNode {
  return (
    <Table label="Builds" columns={["Of", "Status", "Started", "Took", ""]}>
      {list.map((build) => (
        <tr key={build.id}>
          <th scope="row">{nameOf(build)}</th>
          <td>
            <span class={`badge ${tones[build.status]}`}>{build.status}</span>
          </td>
          <td class="muted">{ago(build.created_at)}</td>
          <td>{build.finished_at && duration(Date.parse(build.finished_at) - Date.parse(build.created_at))}</td>
          <td class="actions">
            <button onClick={() => openLog(build)}>Log</button>
          </td>
        </tr>
      ))}
    </Table>
  );
}
