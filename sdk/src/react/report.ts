/** Something that went wrong in a previewed page. Its text is that page's, so show it only as text. */
export interface Problem {
  /** An uncaught error, or a request that failed. */
  type: "error" | "request";
  message: string;
  stack?: string;
}

const maxLength = 4000;

/** A path that a preview's link can lead to. */
const localPath = /^\/(?![/\\])[!-~]{0,1999}$/;

/** Reads what a framed preview has posted. The agent's code can post anything, so nothing is taken on trust. */
export function readReport(data: unknown): { path?: string; problem?: Problem } {
  const fields = Object(data) as Record<string, unknown>;
  const text = (name: string): string => (typeof fields[name] === "string" ? fields[name].slice(0, maxLength) : "");
  switch (fields.berth === "preview" && fields.type) {
    case "path":
      return localPath.test(text("path")) ? { path: text("path") } : {};
    case "error":
      return { problem: { type: "error", message: text("message"), stack: text("stack") || undefined } };
    case "request": {
      const outcome = typeof fields.status === "number" && fields.status > 0 ? fields.status : "no reply";
      return { problem: { type: "request", message: `${text("method")} ${text("url")} got ${outcome}` } };
    }
    default:
      return {};
  }
}
