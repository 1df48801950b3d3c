import type { HarnessV1 } from "@ai-sdk/harness";
import { cursorSchema } from "./cursor.js";
import { harnessId, unsupported } from "./errors.js";
import { type BerthHarnessConfig, Session } from "./session.js";
import { sites } from "./site.js";
import { type BerthBuiltinTools, builtinTools } from "./tools.js";

/** The adapter with which the AI SDK's `HarnessAgent` runs one of berth's CLIs or named agents. Its sandbox must be a `berthSandbox`. */
export function berthHarness(config: BerthHarnessConfig = {}): HarnessV1<BerthBuiltinTools> {
  return {
    specificationVersion: "harness-v1",
    harnessId,
    builtinTools,
    supportsBuiltinToolApprovals: true,
    lifecycleStateSchema: cursorSchema,
    async doStart(options) {
      const site = sites.get(options.sandboxSession);
      if (!site) {
        throw unsupported(
          "berthHarness runs its CLI in a berth sandbox, and in no other. Give HarnessAgent `sandbox: berthSandbox()`.",
        );
      }
      if (options.headers)
        throw unsupported("berth's gateway makes the model's calls, and takes no `headers` for them.");
      return new Session(config, site, options).check();
    },
  };
}
