import { z } from "zod/v4";

export const cursorSchema = z.object({
  chatId: z.string().min(1),
  /** The last event that the host has got. */
  seq: z.int().nonnegative(),
  /** The turn that the host is reading, or has last read. */
  turn: z.int().positive().optional(),
  /** The last steering message. If it has missed that turn, the next one belongs to the host's turn too. */
  steer: z.object({ id: z.string(), seq: z.int() }).optional(),
});

/** How far a session has read its chat. It is all of the resume state. */
export type Cursor = Readonly<z.infer<typeof cursorSchema>>;
