import type { Schemas } from "berth-sdk";
import { createContext, type VNode } from "preact";
import { useContext } from "preact/hooks";

type Cli = Schemas["CLIInfo"];

/** The server's CLIs, once it has described them. */
export const Clis = createContext<readonly Cli[]>([]);

/** The name of the CLI that the messages below go to, where that is known. */
export const ChatCli = createContext<string | undefined>(undefined);

/** The title of a CLI, or its name if the server no longer has it. */
export const cliTitle = (clis: readonly Cli[], name: string): string =>
  clis.find((cli) => cli.name === name)?.title ?? name;

export const CliTitle = ({ name }: { name: string }): VNode => <>{cliTitle(useContext(Clis), name)}</>;

export const lacks = (clis: readonly Cli[], name: string | undefined, feature: string): boolean =>
  clis.some((cli) => cli.name === name && cli.lacks.includes(feature));

/** Whether the chat's CLI lacks a feature, whose controls are then not offered. */
export const useLacks = (feature: string): boolean => lacks(useContext(Clis), useContext(ChatCli), feature);
