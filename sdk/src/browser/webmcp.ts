// The tools that a page registers through WebMCP.

import type { Schemas } from "../types.js";

interface RegisteredTool {
  name: string;
  description: string;
  /** Some versions of Chrome give it as text. */
  inputSchema?: object | string;
}

interface ModelContext extends EventTarget {
  getTools(): Promise<RegisteredTool[]>;
  executeTool(tool: RegisteredTool, input: string, options: { signal: AbortSignal }): Promise<string | null>;
}

export interface PageTool {
  definition: Schemas["ClientTool"];
  run: (input: unknown, signal: AbortSignal) => Promise<unknown>;
}

export const modelContext = (): ModelContext | undefined => (document as { modelContext?: ModelContext }).modelContext;

/** The page's tools, each by a name that the CLIs take. WebMCP allows longer ones, and dots. */
export async function pageTools(): Promise<Map<string, PageTool>> {
  const tools = new Map<string, PageTool>();
  for (const tool of (await modelContext()?.getTools()) ?? []) {
    let name = tool.name.replace(/[^\w-]|^(?=[\d-])/g, "_").slice(0, 50);
    if (tools.has(name)) name = `${name.slice(0, 46)}_${tools.size}`;
    const { description, inputSchema } = tool;
    tools.set(name, {
      definition: {
        name,
        description,
        input_schema: typeof inputSchema === "string" ? parse(inputSchema) : inputSchema,
      },
      run: async (input, signal) => parse(await modelContext()!.executeTool(tool, JSON.stringify(input), { signal })),
    });
  }
  return tools;
}

/** A result is JSON, or the tool's own string. */
function parse(text: string | null): unknown {
  try {
    return JSON.parse(text!);
  } catch {
    return text;
  }
}
