/** The packages of the AI SDK that berth is tested on: the oldest 6, the newest 6, and 7. */
export const aiVersions = ["ai-6.0.68", "ai-6", "ai"];
