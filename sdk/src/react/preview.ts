import { useCallback, useEffect, useRef, useState } from "react";
import { useLoaded, useTrigger } from "./live.js";
import { type Problem, readReport } from "./report.js";
import { renewalDelay } from "./token.js";
import { type Workspace, useWorkspaceState } from "./workspace.js";

const maxProblems = 20;

/** The least time between two links, in milliseconds, should this machine's clock be ahead. */
const minRenewalDelay = 60_000;

export interface UsePreviewOptions {
  /** The port to show. While it is undefined, the hook does nothing. */
  port: number | undefined;
  /** The path to begin at. */
  path?: string;
  /** Whether berth adds to the app's pages the script that gives `path` and `problems`. By default it does. */
  reportErrors?: boolean;
}

export interface PreviewFrame {
  /** The `ref` of an `<iframe>` that has no `src`. */
  attach: (frame: HTMLIFrameElement | null) => void;
  /** The link, which also opens in a tab. */
  url: string | undefined;
  /** Where the app is. */
  path: string;
  /** What has gone wrong in the app since the hook last loaded it, each once. */
  problems: Problem[];
  /** Why there is no link. */
  error: Error | undefined;
  /** Loads the app again, by default where it is. */
  reload: (path?: string) => void;
  dismissProblems: () => void;
}

/**
 * Shows a port of the sandbox in a frame. It loads the app again after a rewind, a restart of its service and an outage,
 * and after a turn that may have mended its problems. It needs the scope `preview`.
 */
export function usePreview(workspace: Workspace, options: UsePreviewOptions): PreviewFrame {
  const { port, path: start = "/", reportErrors = true } = options;
  const { status, finishedSeq, rewoundSeq, readySeq, recoveries } = useWorkspaceState(workspace);
  const [frame, attach] = useState<HTMLIFrameElement | null>(null);
  const [path, setPath] = useState(start);
  const [problems, setProblems] = useState<Problem[]>([]);
  const [asked, ask] = useTrigger();
  const at = useRef(start); // `path`, for what must not run when it changes
  const moveTo = useCallback((to: string) => setPath((at.current = to)), []);
  useEffect(() => moveTo(start), [workspace, port, start]);

  // Only a new link is sure to open: an old one may have expired, or have been revoked.
  const wanted = port !== undefined && frame !== null && status !== "connecting";
  const newLink = useCallback(async () => {
    if (!wanted) return undefined;
    const embed_origins = [location.origin];
    return workspace.chat.newPreview({ port, path: at.current, embed_origins, report_errors: reportErrors });
  }, [workspace, port, start, reportErrors, frame, wanted]);
  const { value: link, error } = useLoaded(newLink, [rewoundSeq, readySeq[port ?? 0], recoveries, asked]);

  useEffect(() => {
    setProblems([]);
    // Unlike `src`, this adds nothing to the history that the Back button goes through.
    frame?.contentWindow?.location.replace(link?.url ?? "about:blank");
    if (!link) return undefined;
    const { origin } = new URL(link.url);
    function listen(message: MessageEvent): void {
      if (message.source !== frame?.contentWindow || message.origin !== origin) return;
      const { path, problem } = readReport(message.data);
      if (path) moveTo(path);
      if (problem) setProblems((known) => withProblem(known, problem));
    }
    addEventListener("message", listen);
    const renewal = setTimeout(ask, Math.max(renewalDelay(link.expires_at), minRenewalDelay));
    return () => {
      removeEventListener("message", listen);
      clearTimeout(renewal);
    };
  }, [link]);

  useEffect(() => {
    if (problems.length > 0) ask();
  }, [finishedSeq]);

  return {
    attach,
    url: link?.url,
    path,
    problems,
    error,
    reload(to = at.current) {
      moveTo(to);
      ask();
    },
    dismissProblems: () => setProblems([]),
  };
}

const withProblem = (known: Problem[], problem: Problem): Problem[] =>
  known.length >= maxProblems || known.some(({ message }) => message === problem.message) ? known : [...known, problem];
