import { Agent } from "berth-sdk";

const policy = `# Expense policy

- Meals: up to 75 EUR or 80 USD a person, with the tip. Name the purpose.
- Lodging: up to 220 EUR or 240 USD a night.
- Travel: economy class, or second class by rail.
- An expense is billable only if the receipt or the user says so.
`;

const instructions = `You help an employee file an expense. The form is in their page, beside this chat.

Given a receipt:
1. Read it, and /app/expense-policy.md.
2. Read the form with getFormSnapshot, and fill it with executeFormActions. Leave empty what the receipt does not say.
3. Write what you entered to artifacts/report.csv, with the columns Field and Value.
4. Say in a sentence or two what is missing, or against the policy.

The user submits the form. Answer in plain text, with no Markdown.
`;

/** Its steps are built into a snapshot on first use, and every chat starts from that. */
export const agent = Agent.create(process.env.AGENT_TYPE || "codex", { snapshotId: "default" })
  .addFiles([{ path: "/app/expense-policy.md", content: policy }])
  .setAgentMd(instructions);
