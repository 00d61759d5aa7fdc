/** One screened smear as a gallery: the undecided in their groups, then by class. */

import { useEffect, useState } from "preact/hooks";
import { type Api, api, isStaff, take } from "../api";
import { counted } from "../format";
import { goTo, mayDrive } from "../microscope/actions";
import { ask, useOwnDialogs } from "../shell/dialogs";
import { attempt } from "../shell/notices";
import { go, link } from "../shell/route";
import { Button, Empty, Identity, Pending, useKeys } from "../shell/widgets";
import { type Change, news, useScreen } from "./changes";
import { byGroup, Group } from "./Group";
import { Missed } from "./Missed";
import { StateTag } from "./Review";
import { Summary } from "./Summary";
import { useViewing } from "./viewing";
import { caption, classesOf, likeliest } from "./wording";

type Cell = Api["ScreenedCell"];

const ROLES = ["white cell", "per 100 white cells", "not counted"];
const doubt = (cell: Cell) => (cell.decision ? 2 : (cell.suggestion?.confidence ?? 0));

export function Smear({ id }: { id: string }) {
  const { loaded, screen, ...rest } = useScreen(id);
  if (screen) return <Gallery screen={screen} {...rest} />;
  if (loaded.status === 403 || loaded.status === 404)
    return (
      <Empty
        title={
          isStaff()
            ? "This smear has been erased"
            : "No signed report of this smear is shared with you"
        }
      />
    );
  return <Pending of={loaded} />;
}

function Gallery({
  screen,
  change,
  saving,
}: {
  screen: Api["Screen"];
  change: Change;
  saving: boolean;
}) {
  const [selected, select] = useState<string[]>([]);
  const [adding, setAdding] = useState(false);
  const [failed, setFailed] = useState<string[]>([]); // cells whose pictures did not load
  const [known, setKnown] = useState(screen); // what others have changed since is news
  const editable = isStaff() && screen.state !== "signed";
  const unseen = useViewing(screen, editable, change);
  const changes = news(known, screen);
  useOwnDialogs();
  const classes = classesOf(screen);
  const where = (test: (cell: Cell) => boolean) =>
    screen.cells.filter(test).sort((a, b) => doubt(a) - doubt(b));
  const undecided = where(({ standing }) => standing === "undecided");
  const sections = [
    { title: "Undecided", cells: undecided.sort((a, b) => (a.group ?? 0) - (b.group ?? 0)) },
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
  const order = sections.flatMap(({ cells }) => cells.map(({ id }) => id));
  const only =
    selected.length === 1 ? screen.cells.find(({ id }) => id === selected[0]) : undefined;

  async function decide(label: string | null, cells = selected, role?: Api["Deciding"]["role"]) {
    if (!editable || !cells.length) return;
    const decided = new Set(cells);
    select(
      order
        .slice(order.indexOf(cells.at(-1) ?? "") + 1)
        .filter((id) => !decided.has(id))
        .slice(0, 1),
    );
    await change((params) =>
      take(
        api.POST("/api/screens/{screen_id}/decisions", {
          params,
          body: { revision: screen.revision, cells, label, role },
        }),
      ),
    );
  }

  const name = (title: string, cells: string[], options?: string[]) =>
    ask({
      title,
      action: "Reclassify",
      fields: {
        label: { label: "Class", options },
        role: { label: "Count it as", kind: "choice", options: ["by its usual name", ...ROLES] },
      },
      submit: ({ label, role }) =>
        decide(label, cells, ROLES.includes(role) ? (role as "white cell") : undefined),
    });
  const nameGroup = (number: number, cells: string[]) =>
    name(`Name ${counted(cells.length, "cell")} of group ${number}`, cells, classes);
  const other = () => name("Another class", selected);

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

  const tile = (cell: Cell) => (
    <button
      type="button"
      key={cell.id}
      class={unseen.has(cell.id) ? "tile unseen" : "tile"}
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
      {failed.includes(cell.id) ? (
        <span class="no-picture">No picture</span>
      ) : (
        <img
          src={`/api/screens/${screen.id}/pictures/${cell.picture}`}
          alt={cell.label ?? cell.standing}
          loading="lazy"
          draggable={false}
          data-unseen={unseen.get(cell.id)}
          onError={() => setFailed((ids) => [...ids, cell.id])}
        />
      )}
      <small>{caption(cell)}</small>
      {likeliest(cell) && <small class="likeliest">{likeliest(cell)}</small>}
    </button>
  );

  return (
    <div class="split">
      <div class="stage">
        <div class="toolbar">
          <Identity accession={screen.case} patient={screen.patient} />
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
        {!!changes.length && (
          <section class="toolbar banner" aria-label="What has changed" role="alert">
            <div class="grow">
              <b>Changed while you had it open</b>
              {changes.map((line) => (
                <p key={line}>{line}</p>
              ))}
            </div>
            <Button onClick={() => setKnown(screen)}>Dismiss</Button>
          </section>
        )}
        {!!failed.length && (
          <div class="toolbar banner" role="alert">
            <span class="grow">{counted(failed.length, "picture")} could not be loaded.</span>
            <Button onClick={() => setFailed([])}>Try again</Button>
          </div>
        )}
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
          <Missed screen={screen} classes={classes} change={change} near={only} />
        ) : (
          <div class="scroll">
            {sections.map(({ title, label, cells }) => (
              <section key={`${label}`} class="class" aria-label={title} {...dropOn(label)}>
                <h3 class={label === undefined ? "warn" : undefined}>
                  {title} <span class="muted">{cells.length}</span>
                  <StillToSee count={cells.filter(({ id }) => unseen.has(id)).length} />
                </h3>
                {label !== undefined ? (
                  <div class="gallery">{cells.map(tile)}</div>
                ) : (
                  byGroup(cells).map(([number, cells]) =>
                    number === null ? (
                      <div key={number} class="gallery">
                        {cells.map(tile)}
                      </div>
                    ) : (
                      <Group
                        key={number}
                        {...{ number, cells, editable, tile }}
                        onName={(ids) => nameGroup(number, ids)}
                        onReject={(ids) => decide(null, ids)}
                      />
                    ),
                  )
                )}
              </section>
            ))}
          </div>
        )}
      </div>
      <Summary
        {...{ screen, editable, change, saving }}
        picturesMissing={!!failed.length}
        onSigned={setKnown}
      />
    </div>
  );
}

function StillToSee({ count }: { count: number }) {
  return count ? <span class="warn"> · {count} still to see</span> : null;
}
