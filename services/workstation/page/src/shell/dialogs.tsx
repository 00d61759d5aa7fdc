/** One dialog at a time: something to look at, or a short form. */

import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { sentence } from "../format";

export interface Field {
  label: string;
  value?: string | null;
  kind?: "text" | "password" | "number" | "area" | "choice" | "checks";
  options?: string[];
  optional?: boolean;
}

interface Question<Name extends string> {
  title: string;
  note?: string;
  action: string;
  /** It cannot be undone. */
  grave?: boolean;
  /** It is not about the case on show, so it stays when that goes. */
  standalone?: boolean;
  fields: Record<Name, Field>;
  /** The form stays open, with what was typed, until this succeeds. */
  submit: (values: Record<Name, string>) => unknown;
}

const shown = signal<{
  title: string;
  content: ComponentChildren;
  wide?: boolean;
  standalone?: boolean;
} | null>(null);

export function closeDialog(): void {
  shown.value = null;
}

/** For a component that shows one case's things: its dialogs go when it does. */
export function useOwnDialogs(): void {
  useLayoutEffect(() => () => void (shown.value?.standalone || closeDialog()), []);
}

export function showDialog(title: string, content: ComponentChildren): void {
  shown.value = { title, content, wide: true };
}

export function ask<Name extends string>(question: Question<Name>): void {
  const content = (
    <Form
      {...question}
      cancel={closeDialog}
      done={() => shown.value?.content === content && closeDialog()}
    />
  );
  shown.value = { title: question.title, content, standalone: question.standalone };
}

export function Form<Name extends string>(
  props: Omit<Question<Name>, "title"> & {
    plain?: boolean;
    cancel?: () => void;
    done?: () => void;
  },
) {
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});

  async function submit(event: SubmitEvent) {
    event.preventDefault();
    const data = new FormData(event.target as HTMLFormElement);
    const values = Object.keys(props.fields).map((name) => [name, data.getAll(name).join("\n")]);
    setState({ busy: true });
    try {
      await props.submit(Object.fromEntries(values));
      setState({});
      props.done?.();
    } catch (error) {
      setState({ error: sentence((error as Error).message) });
    }
  }

  return (
    <form onSubmit={submit}>
      {props.note && <p class="muted">{props.note}</p>}
      {Object.entries<Field>(props.fields).map(([name, field]) => (
        <Input key={name} name={name} field={field} />
      ))}
      {state.error && (
        <p class="error" role="alert">
          {state.error}
        </p>
      )}
      <footer>
        {props.cancel && (
          <button type="button" onClick={props.cancel}>
            Cancel
          </button>
        )}
        <button
          type="submit"
          class={props.grave ? "danger" : props.plain ? undefined : "primary"}
          disabled={state.busy}
        >
          {props.action}
        </button>
      </footer>
    </form>
  );
}

function Input({ name, field }: { name: string; field: Field }) {
  const { label, kind = "text", options = [] } = field;
  const common = {
    name,
    id: `field-${name}`,
    required: !field.optional,
    defaultValue: field.value ?? "",
  };
  if (kind === "checks") {
    if (!options.length) return null;
    return (
      <fieldset>
        <legend>{label}</legend>
        {options.map((option) => (
          <label key={option} class="check">
            <input
              type="checkbox"
              name={name}
              value={option}
              defaultChecked={field.value?.split("\n").includes(option)}
            />
            {option}
          </label>
        ))}
      </fieldset>
    );
  }
  return (
    <div class="field">
      <label for={common.id}>{label}</label>
      {kind === "area" ? (
        <textarea rows={3} {...common} />
      ) : kind === "choice" ? (
        <select name={name} id={common.id}>
          {options.map((option) => (
            <option key={option} selected={option === field.value}>
              {option}
            </option>
          ))}
        </select>
      ) : (
        <>
          <input
            type={kind as "text"}
            step="any"
            list={`${name}-options`}
            autocomplete={kind === "password" ? undefined : "off"}
            {...common}
          />
          <datalist id={`${name}-options`}>
            {options.map((option) => (
              <option key={option} value={option} />
            ))}
          </datalist>
        </>
      )}
    </div>
  );
}

/** Not modal to the browser, which would put Stop out of reach. */
export function Modal(props: {
  title: string;
  wide?: boolean;
  close?: () => void;
  children: ComponentChildren;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const before = document.activeElement as HTMLElement | null;
    dialog.current
      ?.querySelector<HTMLElement>("input, textarea, select, .primary, header button")
      ?.focus();
    return () => before?.focus();
  }, []);
  return (
    <div class="veil">
      <dialog open ref={dialog} class={props.wide ? "wide" : undefined} aria-label={props.title}>
        <header>
          <h2>{props.title}</h2>
          {props.wide && (
            <button type="button" onClick={props.close}>
              Close
            </button>
          )}
        </header>
        {props.children}
      </dialog>
    </div>
  );
}

export const isDialogOpen = () => shown.value !== null;

export function Dialogs() {
  const dialog = shown.value;
  return (
    dialog && (
      <Modal key={dialog} title={dialog.title} wide={dialog.wide} close={closeDialog}>
        {dialog.content}
      </Modal>
    )
  );
}
