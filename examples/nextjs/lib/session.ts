/** What the token route gives the page. None of it opens more than the visitor's own chat. */
export interface Session {
  baseUrl: string;
  chatId: string;
  token: string;
  expires_at: string;
  scripted: boolean;
}

async function call(method: string, path: string): Promise<Response> {
  const reply = await fetch(path, { method }).catch(() => {
    throw new Error("The app's server cannot be reached.");
  });
  if (!reply.ok) throw new Error((await reply.text()) || `The app's server answered ${reply.status}.`);
  return reply;
}

export const openSession = async () => (await (await call("POST", "/api/token")).json()) as Session;

export const deleteChat = () => call("DELETE", "/api/chat");
