// A user's program: it sends its argument to the server at BERTH_URL.
import { BerthClient } from "berth-sdk";

const chat = await new BerthClient().newChat({ cli: "codex" });
for await (const event of chat.send(process.argv[2])) {
  if (event.type === "text.delta") process.stdout.write(event.text);
  if (event.type === "turn.finished") console.log(` (${event.status})`);
  // @ts-expect-error There is no such event, as the package's types must know.
  if (event.type === "text.gamma") break;
}
