import { useCallback, useEffect, useMemo, useState } from "react";
import type { Schemas } from "../types.js";
import { keepReading, useLoaded, useTrigger } from "./live.js";
import { type Workspace, useWorkspaceState } from "./workspace.js";

/** No event tells that a chat is parked or a service removed, so the list is also read this often, in milliseconds. */
const pollInterval = 10_000;

/** The most characters of a log that are kept. */
const maxLog = 256 * 1024;

export interface Services {
  /** Undefined until they have been loaded. */
  services: Schemas["ServiceInfo"][] | undefined;
  error: Error | undefined;
  add: (service: Schemas["Service"]) => Promise<void>;
  restart: (name: string) => Promise<void>;
  remove: (name: string) => Promise<void>;
}

/** A chat's services, as their states change. It needs the scope `services`. */
export function useServices(workspace: Workspace): Services {
  const { chat } = workspace;
  const { serviceSeq, finishedSeq, recoveries } = useWorkspaceState(workspace);
  const [asked, ask] = useTrigger();
  const list = useCallback(() => chat.services(), [chat]);
  const { value, error } = useLoaded(list, [serviceSeq, finishedSeq, recoveries, asked]);
  useEffect(() => {
    const timer = setTimeout(ask, pollInterval);
    return () => clearTimeout(timer);
  }, [value]);
  return {
    services: value,
    error,
    add: (service) => chat.addService(service).then(ask),
    restart: (name) => chat.restartService(name).then(ask),
    remove: (name) => chat.removeService(name).then(ask),
  };
}

/** The end of a service's log, as it grows. With no name it follows nothing. It needs the scope `services`. */
export function useServiceLog(workspace: Workspace, name: string | undefined): { text: string; error?: Error } {
  const empty = useMemo(() => ({ text: "" }), [workspace, name]);
  const [log, setLog] = useState<{ since: unknown; text: string; error?: Error }>();
  useEffect(() => {
    if (name === undefined) return undefined;
    let text = "";
    async function read(signal: AbortSignal): Promise<void> {
      for await (const update of workspace.chat.followServiceLog(name!, { signal, resumeWindow: Infinity })) {
        text = update.type === "reset" ? "" : (text + update.text).slice(-maxLog);
        setLog({ since: empty, text });
      }
    }
    return keepReading(read, (error) => setLog({ since: empty, text, error }));
  }, [empty]);
  return log?.since === empty ? { text: log.text, error: log.error } : empty;
}
