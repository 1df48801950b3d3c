// All that needs berth's key. A project is a chat, and its metadata says whose it is.
import { BerthClient, BerthError } from "berth-sdk";

const baseUrl = process.env.BERTH_URL || "http://127.0.0.1:8470";
const berth = new BerthClient({ baseUrl });

const instructions = `You build web apps, for someone who sees the running app beside this chat, and may not read code.

- Keep the app at the top of /workspace. Use Vite and React unless they ask for something else, in versions that run on
  the Node.js that is installed. Have a .gitignore that names node_modules and what builds write.
- Run the dev server as a service named "dev", with its port. Add it once the packages are installed. It reloads by itself.
- If they report an error, read the service's log too.
- Answer in a sentence or two of plain text, with no Markdown.
`;

/** @param {string} visitor */
export async function listProjects(visitor) {
  const projects = [];
  for await (const { id, metadata } of berth.chats({ visitor })) projects.unshift({ id, name: metadata.name ?? id });
  return { baseUrl, scripted: (await berth.server()).scripted, projects };
}

/** @param {string} visitor */
export async function newProject(visitor) {
  const metadata = { visitor, name: await nextName(visitor) };
  const { id } = await berth.newChat({ cli: process.env.AGENT_TYPE || "codex", instructions, metadata });
  return { id };
}

/** @param {string} visitor @param {string} id */
export async function forkProject(visitor, id) {
  const { metadata } = await find(visitor, id);
  const name = `${await nextName(visitor)}, a fork of ${metadata.name?.split(",")[0]}`;
  const fork = await berth.chat(id).fork();
  await fork.update({ metadata: { name } });
  return { id: fork.id };
}

/** @param {string} visitor @param {string} id */
export async function newToken(visitor, id) {
  await find(visitor, id);
  return berth.chat(id).newToken({ scopes: ["preview", "diffs", "write", "rewind", "services"] });
}

/** @param {string} visitor */
const nextName = async (visitor) => `App ${(await listProjects(visitor)).projects.length + 1}`;

/** @param {string} visitor @param {string} id */
async function find(visitor, id) {
  const chat = await berth.chat(id).get();
  if (chat.metadata.visitor !== visitor) throw new BerthError("not_found", "There is no such app.", { status: 404 });
  return chat;
}
