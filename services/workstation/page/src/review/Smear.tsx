/** One screened smear as a gallery by class, the doubtful first. */

import { useEffect, useRef, useState } from "preact/hooks";
import { type Api, account, api, isStaff, take } from "../api";
import { confidence } from "../format";
import { goTo, mayDrive } from "../microscope/actions";
import { ask } from "../shell/dialogs";
import { attempt, complain } from "../shell/notices";
import { go, link } from "../shell/route";
import { Button, CaseTag, Pending, useKeys, useLoad } from "../shell/widgets";
import { Missed } from "./Missed";
import { StateTag } from "./Review";
import { Summary } from "./Summary";

type Cell = Api["ScreenedCell"];
export type Change = (
  request: (params: { path: { screen_id: string } }, revision: number) => Promise<Api["Screen"]>,
) => Promise<void>;

const VIEWED_AFTER_MS = 600;
const ROLES = ["white cell", "per 100 white cells", "not counted"];
const doubt = (cell: Cell) => (cell.decision ? 2 : (cell.suggestion?.confidence ?? 0));

export function Smear({ id }: { id: string }) {
  const params = { path: { screen_id: id } };
  const loaded = useLoad(() => take(api.GET("/api/screens/{screen_id}", { params })), id);
  const latest = useRef({ revision: 0, queue: Promise.resolve() });
  latest.current.revision = Math.max(latest.current.revision, loaded.data?.revision ?? 0);

  // One after another, so that each names the revision that the last one made.
  const change: Change = (request) => {
    const done = latest.current.queue.then(async () => {
      const screen = await request(params, latest.current.revision);
      latest.current.revision = screen.revision;
      loaded.set(screen);
    });
    latest.current.queue = done.catch(loaded.reload);
    return done;
  };
  return loaded.data ? <Gallery screen={loaded.data} change={change} /> : <Pending of={loaded} />;
}

function Gallery({ screen, change }: { screen: Api["Screen"]; change: Change }) {
  const [selected, select] = useState<string[]>([]);
  const [adding, setAdding] = useState(false);
  const editable = isStaff() && screen.state !== "signed";
  const classes = [
    ...new Set([...screen.provenance.classes, ...screen.cells.flatMap(({ label }) => label ?? [])]),
  ];
  const where = (test: (cell: Cell) => boolean) =>
    screen.cells.filter(test).sort((a, b) => doubt(a) - doubt(b));
  const groups = [
    { title: "Undecided", cells: where(({ standing }) => standing === "undecided") },
    ...classes.map((label) => ({
      title: label,
      label,
      cells: where((cell) => cell.label === label),
    })),
    { title: "Rejected", label: null, cells: where(({ standing }) => standing === "rejected") },
  ].filter(({ cells }) => cells.length) as {
    title: string;
    label?: string | null;
    cells: Cell[];
  }[];
  const order = groups.flatMap(({ cells }) => cells.map(({ id }) => id));
  const only =
    selected.length === 1 ? screen.cells.find(({ id }) => id === selected[0]) : undefined;

  async function decide(label: string | null, cells = selected, role?: Api["Deciding"]["role"]) {
    if (!editable || !cells.length) return;
    select(
      order
        .slice(order.indexOf(cells.at(-1) ?? "") + 1)
        .filter((id) => !cells.includes(id))
        .slice(0, 1),
    );
    await change((params, revision) =>
      take(
        api.POST("/api/screens/{screen_id}/decisions", {
          params,
          body: { revision, cells, label, role },
        }),
      ),
    );
  }

  const other = () =>
    ask({
      title: "A class that the library lacks",
      action: "Reclassify",
      fields: {
        label: { label: "Class" },
        role: { label: "Count it as", kind: "choice", options: ["by its usual name", ...ROLES] },
      },
      submit: ({ label, role }) =>
        decide(label, selected, ROLES.includes(role) ? (role as "white cell") : undefined),
    });

  async function drive() {
    if (!only) return;
    go("microscope");
    await goTo({ slide_id: screen.slide_id, point: only.centre });
  }

  const dropOn = (label: string | null | undefined) =>
    label === undefined
      ? {}
      : {
          onDragOver: (event: DragEvent) => event.preventDefault(),
          onDrop: attempt((event: DragEvent) => {
            event.preventDefault();
            return decide(
              label,
              event.dataTransfer?.getData("text/x-cells").split(",").filter(Boolean),
            );
          }),
        };

  useKeys(
    attempt((event: KeyboardEvent) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
      const label = classes[Number(event.key) - 1];
      if (step)
        return select(
          order.slice(Math.max(order.indexOf(selected.at(-1) ?? "") + step, 0)).slice(0, 1),
        );
      if (event.repeat) return;
      if (label) return decide(label);
      if (event.key === "x") return decide(null);
      if (event.key === "g") return drive();
      if (event.key === "o" && selected.length) return event.preventDefault() ?? other();
    }),
  );
  useEffect(
    () =>
      document.querySelector('.tile[aria-pressed="true"]')?.scrollIntoView({ block: "nearest" }),
    [selected],
  );

  function click(event: MouseEvent, id: string) {
    const [from, to] = [order.indexOf(selected[0] ?? id), order.indexOf(id)];
    if (event.shiftKey) select(order.slice(Math.min(from, to), Math.max(from, to) + 1));
    else if (event.ctrlKey || event.metaKey)
      select(selected.includes(id) ? selected.filter((other) => other !== id) : [...selected, id]);
    else select([id]);
  }

  return (
    <div class="split">
      <div class="stage">
        <div class="toolbar">
          <CaseTag accession={screen.case} />
          <a class="name" href={link("slides", screen.slide_id)}>
            {screen.slide}
          </a>
          <StateTag screen={screen} />
          <span class="grow" />
          {isStaff() && (
            <Button onClick={drive} disabled={!only || !mayDrive()} shortcut="G">
              Drive to the cell
            </Button>
          )}
          {editable && (
            <Button onClick={() => setAdding(!adding)} pressed={adding}>
              Add a missed cell
            </Button>
          )}
        </div>
        {editable && !adding && (
          <div class="toolbar classes">
            {classes.map((label, index) => (
              <span key={label} {...dropOn(label)}>
                <Button
                  onClick={() => decide(label)}
                  disabled={!selected.length}
                  shortcut={index < 9 ? `${index + 1}` : null}
                >
                  {label}
                </Button>
              </span>
            ))}
            <Button onClick={other} disabled={!selected.length} shortcut="O">
              Other…
            </Button>
            <span {...dropOn(null)}>
              <Button onClick={() => decide(null)} disabled={!selected.length} shortcut="X">
                Reject
              </Button>
            </span>
          </div>
        )}
        {adding && editable ? (
          <Missed screen={screen} classes={classes} change={change} />
        ) : (
          <div class="scroll">
            {groups.map(({ title, label, cells }) => (
              <section key={`${label}`} class="class" aria-label={title} {...dropOn(label)}>
                <h3 class={label === undefined ? "warn" : undefined}>
                  {title} <span class="muted">{cells.length}</span>
                </h3>
                <div class="gallery">
                  {cells.map((cell) => (
                    <button
                      type="button"
                      key={cell.id}
                      class="tile"
                      aria-pressed={selected.includes(cell.id)}
                      title={cell.suggestion?.explanation ?? undefined}
                      draggable={editable}
                      onClick={(event) => click(event, cell.id)}
                      onDragStart={(event) =>
                        event.dataTransfer?.setData(
                          "text/x-cells",
                          `${selected.includes(cell.id) ? selected : cell.id}`,
                        )
                      }
                    >
                      <img
                        src={`/api/screens/${screen.id}/pictures/${cell.picture}`}
                        alt={title}
                        loading="lazy"
                        draggable={false}
                      />
                      <small>{caption(cell)}</small>
                    </button>
                  ))}
                </div>
                {label &&
                  editable &&
                  !screen.viewed.some(
                    (one) => one.label === label && one.by === account.value?.name,
                  ) && <ViewedAtEnd label={label} change={change} />}
              </section>
            ))}
          </div>
        )}
      </div>
      <Summary screen={screen} editable={editable} change={change} />
    </div>
  );
}

function caption({ decision, suggestion }: Cell): string {
  if (!suggestion) return `added by ${decision?.by}`;
  if (decision) return `${decision.by}; machine: ${suggestion.label ?? "none"}`;
  return suggestion.label
    ? confidence(suggestion.confidence ?? 0)
    : (suggestion.reason ?? "").replaceAll("_", " ");
}

/** A class counts as viewed once its last row has stayed on the screen for a moment. */
function ViewedAtEnd({ label, change }: { label: string; change: Change }) {
  const end = useRef<HTMLDivElement>(null);
  useEffect(() => {
    let timer: number | undefined;
    const note = () =>
      change((params) =>
        take(api.POST("/api/screens/{screen_id}/viewed", { params, body: { text: label } })),
      ).catch(complain);
    const observer = new IntersectionObserver((sightings) => {
      clearTimeout(timer);
      if (sightings.at(-1)?.isIntersecting) timer = setTimeout(note, VIEWED_AFTER_MS);
    });
    if (end.current) observer.observe(end.current);
    return () => {
      clearTimeout(timer);
      observer.disconnect();
    };
  }, [label]);
  return <div ref={end} class="end" />;
}
