/** The server's one command table, which voice, keys, buttons and the command box all go through. */

import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { type Api, api, take } from "../api";
import { closeDialog, isDialogOpen } from "./dialogs";
import { attempt, tell } from "./notices";
import { go, route } from "./route";
import { Button, isShortcut } from "./widgets";

/** Does the command, and returns what to say about it. */
export type Handler = (number: number) => string | undefined | Promise<string | undefined>;

export const commands = signal<Api["Command"][]>([]);
const handlers = new Map<string, Handler>();

export function handle(table: Record<string, Handler>): void {
  for (const [id, handler] of Object.entries(table)) handlers.set(id, handler);
}

export async function perform(
  id: string,
  number: number | null = null,
): Promise<string | undefined> {
  const view = commands.value.find((command) => command.id === id)?.view;
  if (view && view !== "any" && view !== route.value.view) go(view);
  const feedback = await handlers.get(id)?.(number ?? 0);
  if (feedback) tell(feedback);
  return feedback;
}

export async function performTyped(text: string): Promise<void> {
  const parsed = await take(api.POST("/api/voice/parse", { body: { text } }));
  if (!parsed) throw new Error(`“${text}” is not a command. Press ? for the list.`);
  await perform(parsed.id, parsed.number);
}

export async function listenForKeys(): Promise<void> {
  commands.value = await take(api.GET("/api/voice/commands"));
  addEventListener("keydown", (event) => {
    const command = commands.value.find(
      ({ key, view }) => key === event.key && (view === "any" || view === route.value.view),
    );
    if (event.key === "Escape" && isDialogOpen()) closeDialog();
    // Stop works even while typing. A held key must not queue up moves.
    if (!command || event.repeat || (command.id !== "stop" && !isShortcut(event))) return;
    event.preventDefault();
    attempt(perform)(command.id);
  });
}

const KEY_NAMES: Record<string, string> = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
};
export const keyName = (key: string | null | undefined) =>
  key && (KEY_NAMES[key] ?? key.toUpperCase());

export function CommandButton(props: {
  id: string;
  number?: number;
  children?: ComponentChildren;
  kind?: "primary" | "quiet" | "danger";
  pressed?: boolean;
  disabled?: boolean;
}) {
  const { id, number, children, ...rest } = props;
  const command = commands.value.find((one) => one.id === id);
  const phrase = command?.phrase.replace("{n}", `${number}`);
  return (
    <Button
      onClick={() => perform(id, number)}
      title={`“${phrase}”`}
      shortcut={children ? null : keyName(command?.key)}
      label={number === undefined && children ? command?.title : undefined}
      {...rest}
    >
      {children ?? command?.title}
    </Button>
  );
}
