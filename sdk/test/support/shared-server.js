import { useBerth } from "./server.js";

/** The server of all tests in this process. A test that restarts a server, or needs other flags, starts its own. */
export const server = useBerth([
  "--cors-origins=https://App.test:443/",
  "--idle-time=5s", // Otherwise finished tests' chats fill --max-live, and each new chat waits for one to be parked.
]);
