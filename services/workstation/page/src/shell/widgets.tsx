/** The few pieces that every view is made of. */

import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { getCase, isOutage, type Refusal, take } from "../api";
import { sentence } from "../format";
import { useErasure } from "./erasures";
import { attempt } from "./notices";

export interface Loaded<Data> {
  data?: Data;
  error?: string;
  /** Of the reply that the error came in. */
  status?: number;
  busy: boolean;
  reload: () => void;
  /** As `reload`, but in an outage it fails and leaves what is on show. */
  refresh: () => Promise<Data | undefined>;
  set: (data: Data) => void;
}

/**
 * Data is dropped when `key` changes, so that one patient's never shows under another's name.
 * It is loaded again whenever a case is erased.
 */
export function useLoad<Data>(load: () => Promise<Data>, key: string, keep = false): Loaded<Data> {
  type State = { key: string } & Pick<Loaded<Data>, "data" | "error" | "status">;
  const [state, setState] = useState<State>({ key });
  const [round, setRound] = useState(0);
  const [answered, setAnswered] = useState<string>();
  const asked = `${round} ${key}`;
  const requests = useRef(0);

  async function request(refreshing: boolean) {
    const mine = ++requests.current;
    const next: State = await load().then(
      (data) => ({ key, data }),
      (error: Refusal) => {
        if (refreshing && isOutage(error)) throw error;
        return { key, error: error.message, status: error.status };
      },
    );
    if (mine === requests.current) {
      setState(next);
      setAnswered(asked);
    }
    return next.data;
  }

  const refresh = () => request(true);
  useEffect(() => void request(false), [key, round]);
  useErasure(refresh);
  return {
    ...(state.key === key || keep ? state : {}),
    busy: answered !== asked,
    reload: () => setRound((last) => last + 1),
    refresh,
    set: (data) => setState({ key, data }),
  };
}

const TYPING_MS = 150; // a barcode's letters come faster, and make one request

/** A list that the server searches. */
export function useSearch<Data>(load: (query: { search: string }) => Promise<Data>) {
  const [text, setText] = useState("");
  const [search, setSearch] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setSearch(text), TYPING_MS);
    return () => clearTimeout(timer);
  }, [text]);
  const loaded = useLoad(async () => ({ found: await load({ search }), search }), search, true);
  const { found: data, search: answered } = loaded.data ?? {};
  return {
    data,
    error: loaded.error,
    reload: loaded.reload,
    text,
    setText,
    stale: loaded.busy || answered !== text,
  };
}

export function SearchBox(props: {
  of: { text: string; setText: (text: string) => void };
  label: string;
}) {
  return (
    <input
      class="grow"
      type="search"
      aria-label={props.label}
      placeholder="A slide or a case"
      value={props.of.text}
      onInput={(event) => props.of.setText(event.currentTarget.value)}
    />
  );
}

export function useKeys(onKey: (event: KeyboardEvent) => void): void {
  const latest = useRef(onKey);
  latest.current = onKey;
  useEffect(() => {
    const listen = (event: KeyboardEvent) => isShortcut(event) && latest.current(event);
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, []);
}

export function isShortcut(event: KeyboardEvent): boolean {
  const typing = (event.target as Element).closest?.(
    "input:not([type=checkbox]), textarea, select",
  );
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  return !typing && !modified && !document.querySelector("dialog[open]");
}

export function Empty(props: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h2>{props.title}</h2>
      {props.children}
    </div>
  );
}

export function Pending({ of }: { of: Pick<Loaded<unknown>, "error" | "reload"> }) {
  if (!of.error) return <div class="empty busy">Loading…</div>;
  return (
    <Empty title="This could not be loaded">
      <p role="alert">{sentence(of.error)}</p>
      <Button onClick={of.reload}>Try again</Button>
    </Empty>
  );
}

interface ButtonProps {
  onClick: () => unknown;
  children: ComponentChildren;
  kind?: "primary" | "quiet" | "danger";
  pressed?: boolean;
  disabled?: boolean;
  title?: string;
  label?: string;
  shortcut?: string | null;
}

export function Button({
  onClick,
  children,
  kind,
  pressed,
  shortcut,
  label,
  ...rest
}: ButtonProps) {
  return (
    <button
      type="button"
      class={kind}
      aria-label={label}
      aria-pressed={pressed}
      aria-keyshortcuts={shortcut ?? undefined}
      onClick={attempt(() => onClick())}
      {...rest}
    >
      {children}
    </button>
  );
}

export function Section(props: {
  title: string;
  extra?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section aria-label={props.title}>
      <header>
        <h3>{props.title}</h3>
        {props.extra}
      </header>
      {props.children}
    </section>
  );
}

export function Facts({ rows }: { rows: [string, ComponentChildren][] }) {
  return (
    <dl>
      {rows.flatMap(([name, value]) =>
        value === null || value === undefined
          ? []
          : [<dt key={name}>{name}</dt>, <dd key={`${name}=`}>{value}</dd>],
      )}
    </dl>
  );
}

export const useCase = (accession: string | null | undefined) =>
  useLoad(async () => (accession ? take(getCase(accession)) : null), accession ?? "").data;

/** Shown above every view of a case's images. */
export function CaseTag({ accession }: { accession: string | null | undefined }) {
  return <Identity accession={accession} patient={useCase(accession)?.patient} />;
}

/** As `CaseTag`, for a record that names its own patient. */
export function Identity({
  accession,
  patient,
}: {
  accession?: string | null;
  patient?: string | null;
}) {
  if (!accession) return <span class="case none">No case</span>;
  return (
    <span class="case">
      <b>{accession}</b>
      {patient && <span>Patient {patient}</span>}
    </span>
  );
}

export function chooseFile(accept = ""): Promise<File | undefined> {
  const input = Object.assign(document.createElement("input"), { type: "file", accept });
  return new Promise((resolve) => {
    input.onchange = input.oncancel = () => resolve(input.files?.[0]);
    input.click();
  });
}

/** Props that make an element take a dropped file. */
export const takesFile = (use: (file: File) => unknown) => ({
  onDragOver: (event: DragEvent) => event.preventDefault(),
  onDrop: attempt((event: DragEvent) => {
    event.preventDefault();
    const file = event.dataTransfer?.files[0];
    return file && use(file);
  }),
});
