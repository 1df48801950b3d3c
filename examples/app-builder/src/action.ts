import { useState } from "react";

export type Run = (work: () => Promise<unknown>) => void;

/** Runs what a button asks for, and keeps whether it is under way and how it failed. */
export function useAction() {
  const [pending, setPending] = useState(false);
  const [error, setError] = useState<Error>();
  const run: Run = (work) => {
    setPending(true);
    setError(undefined);
    work()
      .catch(setError)
      .finally(() => setPending(false));
  };
  return { run, pending, error, dismiss: () => setError(undefined) };
}
