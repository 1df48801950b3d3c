import { HarnessCapabilityUnsupportedError } from "@ai-sdk/harness";
import { BerthError } from "../http.js";

export const harnessId = "berth";

export const unsupported = (message: string, cause?: unknown): Error =>
  new HarnessCapabilityUnsupportedError({ message, harnessId, cause });

/** For `catch`: throws berth's refusal of what a CLI lacks as the contract's own error, and any other as it is. */
export function rethrow(error: unknown): never {
  const lacks = error instanceof BerthError && /^(cli|compact)_unsupported$/.test(error.code);
  throw lacks ? unsupported(error.message, error) : error;
}
