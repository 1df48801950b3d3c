import type { Schemas } from "berth-sdk";
import { connect } from "berth-sdk/browser";
import { Check } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Conversation } from "../chat/Conversation";
import { useLog } from "../chat/follow";
import { useTitle } from "../hooks";
import { go, href } from "../route";
import { client, connection } from "../server";
import { Problem } from "../ui";
import { NewChat } from "./NewChat";

const prompts = [
  {
    title: "Book a berth",
    text: "Please fill in the form.\nVessel: Morning Tide\nEmail: harbour@example.com\nArrival: 2030-06-14\nLength: 11.5\nPontoon: North\nShore power: true\nNotes: Arriving after dark",
  },
];

function PlaygroundChat({ id }: { id: string }): VNode {
  const chat = useMemo(() => client.chat(id), [id]);
  const [log, loadEarlier] = useLog(chat);
  return <Conversation chat={chat} log={log} loadEarlier={loadEarlier} stored={0} />;
}

/** It has no state of its own, as in any page that the agent might meet. */
const fields = (
  <>
    <label>
      Vessel
      <input name="vessel" required />
    </label>
    <label>
      Email
      <input name="email" type="email" />
    </label>
    <label>
      Arrival
      <input name="arrival" type="date" />
    </label>
    <label>
      Length
      <input name="length" type="number" step="0.1" placeholder="in metres" />
    </label>
    <label>
      Pontoon
      <select name="pontoon">
        <option value="">Any</option>
        <option>North</option>
        <option>South</option>
      </select>
    </label>
    <label class="check">
      <input name="power" type="checkbox" />
      Shore power
    </label>
    <label class="wide">
      Notes
      <textarea name="notes" rows={2} />
    </label>
  </>
);

interface Filled {
  label: string;
  value: string;
}

function describe(element: Element): Filled {
  const { labels, type, checked, value } = element as HTMLInputElement;
  const label = [...(labels?.[0]?.childNodes ?? [])].find((node) => node instanceof Text)?.data ?? "";
  return { label, value: type === "checkbox" ? (checked ? "on" : "off") : value };
}

export function Playground({ id, server }: { id: string | undefined; server: Schemas["ServerInfo"] }): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [filled, setFilled] = useState<Filled[]>([]);
  const [error, setError] = useState<unknown>();
  useTitle("Form playground");
  useEffect(() => {
    if (!id) return undefined;
    const page = connect({
      ...connection,
      chatId: id,
      root: form.current!,
      onAction(_, element) {
        element.setAttribute("data-filled", "");
        setFilled((list) => [...list, describe(element)].slice(-100));
      },
    });
    page.closed.catch(setError);
    return page.close;
  }, []);

  return (
    <div class="playground">
      <section aria-label="The form" tabIndex={0}>
        <header>
          <h1>Form playground</h1>
          <p class="muted">
            The agent reads this form, and fills it here in your browser. It sees nothing else of the page.{" "}
            {id && <a href={href("playground")}>Start again</a>}
          </p>
        </header>
        <Problem error={error} />
        <form ref={form} class="card sample" aria-label="Berth booking" onSubmit={(event) => event.preventDefault()}>
          {fields}
        </form>
        <ol class="filled" aria-label="Fields that the agent has filled" aria-live="polite">
          {filled.map(({ label, value }) => (
            <li>
              <Check size={14} /> <strong>{label}</strong> <span class="clip">{value}</span>
            </li>
          ))}
        </ol>
      </section>
      {id ? (
        <PlaygroundChat id={id} />
      ) : (
        <div class="start">
          <h2>Tell the agent what to enter</h2>
          <NewChat
            server={server}
            draftKey="playground"
            prompts={prompts}
            options={{ tools: { browser: true }, metadata: { console: "playground" } }}
            onStarted={(chat) => go("playground", chat.id)}
          />
        </div>
      )}
    </div>
  );
}
