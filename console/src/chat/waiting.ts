import type { ChatEvent, Schemas } from "berth-sdk";

export interface Waiting {
  accepted: Schemas["MessageAccepted"];
  /** Why it could not begin a turn. */
  error?: Schemas["Failure"];
}

const goesAhead = ({ accepted }: Waiting): number => Number(accepted.when_busy === "interrupt");

/** What a chat's events say of its queue. */
export class WaitingMessages {
  /** In the order in which the agent will get them. One that has failed stays until the next is accepted. */
  messages: Waiting[] = [];
  /** The ids of all that have been accepted. */
  readonly ids: string[] = [];

  get any(): boolean {
    return this.messages.some(({ error }) => !error);
  }

  add(event: ChatEvent): void {
    switch (event.type) {
      case "message.accepted":
        this.ids.push(event.id);
        this.messages = [...this.messages.filter(({ error }) => !error), { accepted: event }];
        this.messages.sort((a, b) => goesAhead(b) - goesAhead(a));
        break;
      case "turn.started":
        if (event.queued) this.#end(event.message_id);
        else this.messages = this.messages.filter(({ error }) => !error);
        break;
      case "message.delivered":
        if (event.steered) this.#end(event.id);
        break;
      case "message.withdrawn":
        this.#end(event.id, event.error);
    }
  }

  #end(id: string | undefined, error?: Schemas["Failure"]): void {
    this.messages = this.messages.flatMap((message) =>
      message.accepted.id !== id ? [message] : error ? [{ ...message, error }] : [],
    );
  }
}
