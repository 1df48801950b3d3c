import type { Schemas } from "berth-sdk";
import { FileX } from "lucide-preact";
import type { VNode } from "preact";
import { bytes, count, plural } from "../format";

/** Names the files that a sandbox could not keep. */
export function Dropped({ event }: { event: Schemas["FilesDropped"] }): VNode {
  const unnamed = event.count - event.paths.length;
  return (
    <div class="note warn" role="alert">
      <FileX size={16} />
      <p>
        Deleted {plural(event.count, "file")} ({bytes(event.bytes)}):{" "}
        {event.paths.map((path, i) => (
          <>
            {i > 0 && ", "}
            <bdi>{path}</bdi>
          </>
        ))}
        {unnamed > 0 && `, and ${count(unnamed)} more`}. {event.reason}
      </p>
    </div>
  );
}
