import type { Schemas } from "berth-sdk";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { baseUrl } from "../server";
import { Snippet } from "../ui";

type Options = [name: "agent" | "cli" | "snapshot_id" | "provider" | "model" | "user" | "approvals", value: string][];

const json = (value: unknown): string => JSON.stringify(value);
const shellQuote = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;
const goString = (text: string): string => json(text).replaceAll("\ufeff", "\\ufeff");
const goFields = {
  agent: "Agent",
  cli: "CLI",
  snapshot_id: "SnapshotID",
  provider: "Provider",
  model: "Model",
  user: "User",
  approvals: "Approvals",
};

const languages = {
  curl: (
    options: Options,
    message: string,
  ) => `api() { curl -sN -H "Authorization: Bearer $BERTH_TOKEN" ${shellQuote(baseUrl)}"$1" -d "$2"; }

id=$(api /v1/chats ${shellQuote(json(Object.fromEntries(options)))} | cut -d '"' -f 4)
api "/v1/chats/$id/turns" ${shellQuote(json({ message }))}`,

  Go: (options: Options, message: string) => `package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

func main() {
	ctx := context.Background()
	client := berth.NewClient(${json(baseUrl)}, os.Getenv("BERTH_TOKEN"))
	chat, err := client.NewChat(ctx, berth.ChatOptions{${options.map(([name, value]) => `${goFields[name]}: ${goString(value)}`).join(", ")}})
	if err != nil {
		log.Fatal(err)
	}
	for e, err := range chat.Send(ctx, ${goString(message)}) {
		if err != nil {
			log.Fatal(err)
		}
		if delta, ok := e.Data.(event.TextDelta); ok {
			fmt.Print(delta.Text)
		}
	}
}`,

  TypeScript: (options: Options, message: string) => `import { BerthClient } from "berth-sdk";

const client = new BerthClient({ baseUrl: ${json(baseUrl)}, token: process.env.BERTH_TOKEN });
const chat = await client.newChat({ ${options.map(([name, value]) => `${name}: ${json(value)}`).join(", ")} });
for await (const event of chat.send(${json(message)})) {
  if (event.type === "text.delta") process.stdout.write(event.text);
}`,
};

/** What an app would write to make this chat, and send its first message. */
export function Code({ info, message }: { info: Schemas["Chat"]; message: string | undefined }): VNode {
  const [language, setLanguage] = useState<keyof typeof languages>("curl");
  const options: Options = [info.agent ? ["agent", info.agent] : ["cli", info.cli]];
  if (!info.agent) options.push(["snapshot_id", info.snapshot_id]);
  for (const name of ["provider", "model", "user"] as const) if (info[name]) options.push([name, info[name]]);
  if (info.approvals === "always") options.push(["approvals", "always"]);
  return (
    <div class="page" tabIndex={0}>
      <div class="toolbar">
        <div class="tabs" role="group" aria-label="Language">
          {(Object.keys(languages) as (typeof language)[]).map((name) => (
            <button aria-pressed={language === name} onClick={() => setLanguage(name)}>
              {name}
            </button>
          ))}
        </div>
        <p class="muted">
          This makes a chat like this one, and sends its first message. Set <code>BERTH_TOKEN</code> to a key.
        </p>
      </div>
      <Snippet text={languages[language](options, message?.trim() || "Say hello")} />
    </div>
  );
}
