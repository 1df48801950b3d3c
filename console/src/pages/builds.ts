import type { BuildOptions, Built, Schemas } from "berth-sdk";
import { messageOf } from "../format";
import { token } from "../server";
import { Store } from "../store";

export interface Build {
  key: number;
  name: string;
  log: string;
  status: "running" | "completed" | "failed" | "cancelled";
  cancel: () => void;
}

/** The builds that this tab has started, newest first. A build ends with its request, so they outlive a page but not the tab. */
export const builds = new Store<Build[]>([]);

addEventListener("beforeunload", (event) => {
  if (builds.value.some(({ status }) => status === "running")) event.preventDefault();
});
token.watch(() => {
  for (const build of builds.value) build.cancel();
  builds.set([]);
});

function lineOf({ type, step, name, cached, text = "" }: Schemas["BuildEvent"]): string {
  if (type === "step.started") return `▸ ${step ? `Step ${step}: ` : ""}${name}${cached ? " (cached)" : ""}\n`;
  return type === "notice" ? `${text}\n` : text;
}

export function startBuild(name: string, run: (options: BuildOptions) => Promise<Built>): void {
  const life = new AbortController();
  const build: Build = { key: builds.value.length, name, log: "", status: "running", cancel: () => life.abort() };
  const write = (text: string, status = build.status): void => {
    Object.assign(build, { log: (build.log + text).slice(-100_000), status });
    builds.touch();
  };
  builds.set([build, ...builds.value]);
  run({ signal: life.signal, onLog: (event) => write(lineOf(event)) }).then(
    ({ snapshotId }) => write(`Built ${snapshotId}\n`, "completed"),
    (error: unknown) => (life.signal.aborted ? write("", "cancelled") : write(`${messageOf(error)}\n`, "failed")),
  );
}
