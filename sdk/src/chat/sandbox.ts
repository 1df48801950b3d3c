import { bytesOf, fromBase64, toText } from "../bytes.js";
import { BerthError, query } from "../http.js";
import { type StreamOptions, reconnecting } from "../resume.js";
import { type Terminal, type TerminalOptions, openTerminal } from "../terminal.js";
import type { Schemas } from "../types.js";
import { ChatFiles } from "./files.js";
import { type ChatRoutes, segment } from "./routes.js";

/** A piece of a service's log. After a `reset`, the log comes again from its start. */
export type LogUpdate = { type: "reset" } | { type: "text"; text: string };

/** The methods of a `Chat` for its sandbox: the files, and commands, terminals, previews and services. */
export class ChatSandbox extends ChatFiles {
  readonly #routes: ChatRoutes;

  constructor(routes: ChatRoutes) {
    super(routes);
    this.#routes = routes;
  }

  /** Runs a command with no input, and returns its output as text, with U+FFFD for what is not UTF-8. */
  async exec(command: Schemas["Command"], options: { signal?: AbortSignal } = {}) {
    const { exitCode, stdout, stderr } = await this.execBytes(command, options);
    return { exitCode, stdout: toText(stdout), stderr: toText(stderr) };
  }

  /** Like {@link exec}, but returns the output byte for byte. */
  async execBytes(command: Schemas["Command"], { signal }: { signal?: AbortSignal } = {}) {
    const output = { stdout: [] as BlobPart[], stderr: [] as BlobPart[] };
    const lines = await this.#routes.openLines<Schemas["ExecOutput"]>("POST", "/exec", { json: command, signal });
    for await (const { type, data_base64 = "", error, exit_code: exitCode } of lines) {
      if (type === "stdout" || type === "stderr") output[type].push(fromBase64(data_base64));
      if (error) throw new BerthError(error.code, error.message);
      if (exitCode === undefined) continue;
      return {
        exitCode,
        stdout: await bytesOf(new Blob(output.stdout)),
        stderr: await bytesOf(new Blob(output.stderr)),
      };
    }
    throw new BerthError("unfinished", "The stream ended before the command did.");
  }

  /** Opens a shell on a terminal in the chat's sandbox. */
  terminal(options: TerminalOptions): Promise<Terminal> {
    return openTerminal(this.#routes.connection, this.#routes.id, options);
  }

  /** The ports on which something listens in the chat's sandbox. */
  async ports(): Promise<number[]> {
    return (await this.#routes.call<Schemas["PortList"]>("GET", "/ports")).ports;
  }

  /** Makes a link that opens one of those ports in a browser, on an origin of its own. */
  newPreview(options: Schemas["PreviewOptions"]): Promise<Schemas["Preview"]> {
    return this.#routes.call("POST", "/previews", { json: options });
  }

  /** Makes a link that serves a folder as a static site, as of a turn's end. It wakes no sandbox. */
  newFolderPreview(options: Schemas["FolderPreviewOptions"]): Promise<Schemas["Preview"]> {
    return this.#routes.call("POST", "/previews", { json: options });
  }

  /** The previews that have not expired. */
  async previews(): Promise<Schemas["Preview"][]> {
    return (await this.#routes.call<Schemas["PreviewList"]>("GET", "/previews")).previews;
  }

  revokePreview(id: string): Promise<void> {
    return this.#routes.call("DELETE", `/previews/${segment(id)}`);
  }

  /** The programs that berth keeps running in the chat's sandbox. */
  async services(): Promise<Schemas["ServiceInfo"][]> {
    return (await this.#routes.call<Schemas["ServiceList"]>("GET", "/services")).services;
  }

  /** Adds a service, in place of any that has its name. */
  addService(service: Schemas["Service"]): Promise<Schemas["ServiceInfo"]> {
    return this.#routes.call("POST", "/services", { json: service });
  }

  restartService(name: string): Promise<Schemas["ServiceInfo"]> {
    return this.#routes.call("POST", `${servicePath(name)}/restart`);
  }

  removeService(name: string): Promise<void> {
    return this.#routes.call("DELETE", servicePath(name));
  }

  /** The end of what a service has printed. */
  async serviceLog(name: string, options: { signal?: AbortSignal } = {}): Promise<string> {
    let log = "";
    for await (const { text } of await this.#openLog(name, false, options)) log += text;
    return log;
  }

  /** Yields the end of a service's log, and then what comes. A `reset` is first, and again when a broken stream is opened. */
  followServiceLog(name: string, options: StreamOptions = {}): AsyncGenerator<LogUpdate, void> {
    return reconnecting(async () => afresh(await this.#openLog(name, true, options)), options);
  }

  #openLog(name: string, follow: boolean, options: StreamOptions) {
    return this.#routes.followLines<{ text: string }>(`${servicePath(name)}/logs${query({ follow })}`, options);
  }
}

async function* afresh(log: AsyncIterable<{ text: string }>): AsyncGenerator<LogUpdate, void> {
  yield { type: "reset" };
  for await (const { text } of log) yield { type: "text", text };
}

const servicePath = (name: string): string => `/services/${segment(name)}`;
