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
  /** A link to where the app is, which also opens in a tab. */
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

  const [renewals, renew] = useTrigger();
  const wanted = port !== undefined && status !== "connecting";
  const newLink = useCallback(async () => {
    if (!wanted) return undefined;
    return workspace.chat.newPreview({ port, embed_origins: [location.origin], report_errors: reportErrors });
  }, [workspace, port, reportErrors, wanted]);
  const { value: link, error } = useLoaded(newLink, [renewals]);
  useEffect(() => {
    const timer = link && setTimeout(renew, Math.max(renewalDelay(link.expires_at), minRenewalDelay));
    return () => clearTimeout(timer);
  }, [link]);

  useEffect(() => {
    setProblems([]);
    // Unlike `src`, this adds nothing to the history that the Back button goes through.
    frame?.contentWindow?.location.replace(link ? leadingTo(link.url, at.current) : "about:blank");
  }, [frame, link, start, asked, rewoundSeq, readySeq[port ?? 0], recoveries]);

  useEffect(() => {
    function listen({ source, data }: MessageEvent): void {
      // The origin cannot tell: a frame that gets no cookies is sent on to a secret one.
      if (!source || source !== frame?.contentWindow) return;
      const { path, problem } = readReport(data);
      if (path) moveTo(path);
      if (problem) setProblems((known) => withProblem(known, problem));
    }
    addEventListener("message", listen);
    return () => removeEventListener("message", listen);
  }, [frame]);

  useEffect(() => {
    if (problems.length > 0) ask();
  }, [finishedSeq]);

  return {
    attach,
    url: link && leadingTo(link.url, path),
    path,
    problems,
    error,
    reload(to = at.current) {
      moveTo(to);
      if (error) renew();
      else ask();
    },
    dismissProblems: () => setProblems([]),
  };
}

function leadingTo(link: string, path: string): string {
  const url = new URL(link);
  url.searchParams.set("path", path);
  return url.href;
}

const withProblem = (known: Problem[], problem: Problem): Problem[] =>
  known.length >= maxProblems || known.some(({ message }) => message === problem.message) ? known : [...known, problem];
