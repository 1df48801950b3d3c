import { inTurn } from "./batch.js";
import { asRecord, run } from "./execute.js";
import { watchPasswords } from "./sensitive.js";
import { snapshot } from "./snapshot.js";
import type { Field, PageOptions, Report } from "./types.js";

/** The page's side of the agent's two tools. Each takes the call's input, unchecked, and returns its output. */
export interface BrowserTools {
  getFormSnapshot: (input?: unknown) => Promise<{ fields: Field[] }>;
  executeFormActions: (input: unknown) => Promise<{ report: Report }>;
}

/** `options` is read at each call, so its `root` may be a getter. This is safe to call while rendering on a server. */
export function browserTools(options: PageOptions = {}): BrowserTools {
  if (typeof document !== "undefined") watchPasswords(document);
  return {
    getFormSnapshot(input) {
      const { query } = asRecord(input);
      return inTurn(() => ({ fields: snapshot({ ...options, query: typeof query === "string" ? query : "" }) }));
    },
    executeFormActions: async (input) => ({ report: await run(input, options) }),
  };
}
