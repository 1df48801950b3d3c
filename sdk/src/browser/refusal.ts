/** Why an action is skipped. The message goes to the agent, so it never holds a sensitive value. */
export class Refusal extends Error {}
