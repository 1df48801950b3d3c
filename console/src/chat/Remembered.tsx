import type { Chat } from "berth-sdk";
import { Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { useAction, useLoad } from "../hooks";
import { Dialog, IconButton, Loaded, Problem, Table } from "../ui";

/** The answers to approvals that hold again in a chat, each of which can be removed. */
export function Remembered({ chat, onClose }: { chat: Chat; onClose: () => void }): VNode {
  const answers = useLoad(() => chat.rememberedAnswers(), [chat]);
  const action = useAction();
  const forget = (id: string) => () => action.run(() => chat.forgetAnswer(id).finally(answers.reload));
  return (
    <Dialog title="Remembered answers" verb="Close" onClose={onClose}>
      <Loaded from={answers}>
        {(list) =>
          list.length === 0 ? (
            <p class="muted">None. “Always” or “Never” on an approval adds one.</p>
          ) : (
            <Table label="Remembered answers" columns={["Answer", "For", ""]}>
              {list.map(({ id, approved, command, cwd, path, tool }) => (
                <tr key={id}>
                  <td>{approved ? "Always" : "Never"}</td>
                  <td class="remembered">
                    <code title={cwd && `In ${cwd}`}>{command ?? path ?? tool}</code>
                  </td>
                  <td>
                    <IconButton icon={Trash2} label="Forget this answer" onClick={forget(id)} />
                  </td>
                </tr>
              ))}
            </Table>
          )
        }
      </Loaded>
      <Problem error={action.error} />
    </Dialog>
  );
}
