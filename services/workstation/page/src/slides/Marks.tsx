/** The list of a slide's marks, and the one that is selected. */

import { useState } from "preact/hooks";
import { type Api, api, isStaff, take } from "../api";
import { colourOf, counted, when } from "../format";
import { goToMark, mayDrive } from "../microscope/actions";
import { ask, showDialog } from "../shell/dialogs";
import { tell } from "../shell/notices";
import { Button, type Loaded, Pending, Section } from "../shell/widgets";
import type { Drawn } from "./Viewer";

const LISTED = 150;
type Marks = Loaded<Api["Mark"][]>;

const wordsOf = (marks: Marks, mark?: Api["Mark"]) => ({
  label: {
    label: "Label",
    value: mark?.label,
    optional: true,
    options: [...new Set(marks.data?.flatMap(({ label }) => label ?? []))].slice(0, 50),
  },
  description: {
    label: "Description",
    value: mark?.description,
    optional: true,
    kind: "area" as const,
  },
});

export function describeNew(
  slide: Api["Slide"],
  drawn: Drawn,
  marks: Marks,
  select: (id: string) => void,
): void {
  ask({
    title: "New mark",
    action: "Save",
    fields: wordsOf(marks),
    submit: async ({ label, description }) => {
      const params = { path: { slide_id: slide.id } };
      const mark = await take(
        api.POST("/api/slides/{slide_id}/marks", {
          params,
          body: { ...drawn, label: label || null, description },
        }),
      );
      marks.set([...(marks.data ?? []).filter(({ id }) => id !== mark.id), mark]);
      select(mark.id);
    },
  });
}

export function MarkList(props: {
  slide: Api["Slide"];
  marks: Marks;
  selected?: string;
  show: (mark: Api["Mark"]) => void;
}) {
  const { marks, selected } = props;
  const [search, setSearch] = useState("");
  if (!marks.data) return <Pending of={marks} />;
  const found = marks.data.filter(({ label, description, author }) =>
    `${label} ${description} ${author}`.toLowerCase().includes(search.toLowerCase()),
  );
  const chosen = marks.data.find(({ id }) => id === selected);
  const exports = ["geojson", "csv"].map((kind) => (
    <a key={kind} href={`/api/slides/${props.slide.id}/marks.${kind}`}>
      {kind === "csv" ? "CSV" : "QuPath"}
    </a>
  ));
  return (
    <>
      {chosen && <Chosen mark={chosen} marks={marks} />}
      <Section
        title={counted(marks.data.length, "mark")}
        extra={isStaff() && !!marks.data.length && <span class="line">{exports}</span>}
      >
        {marks.data.length > 8 && (
          <input
            type="search"
            aria-label="Search marks"
            placeholder="Search marks"
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
        )}
        {!marks.data.length && isStaff() && (
          <p class="muted">Choose Point, Box or Polygon to make one.</p>
        )}
        {found.slice(0, LISTED).map((mark) => (
          <button
            type="button"
            key={mark.id}
            class="row"
            aria-pressed={mark.id === selected}
            onClick={() => props.show(mark)}
          >
            <i class="dot" style={{ background: colourOf(mark.label) }} />
            <span class="grow">
              {mark.label ?? mark.figure.kind}
              <small>{mark.description}</small>
            </span>
          </button>
        ))}
        {found.length > LISTED && (
          <p class="muted">
            And {(found.length - LISTED).toLocaleString()} more; search to find them.
          </p>
        )}
      </Section>
    </>
  );
}

function Chosen({ mark, marks }: { mark: Api["Mark"]; marks: Marks }) {
  const params = { path: { mark_id: mark.id } };
  const change = (revision: number, changes: Partial<Api["MarkEdit"]>) =>
    take(api.PATCH("/api/marks/{mark_id}", { params, body: { revision, ...changes } })).finally(
      marks.reload,
    );
  const edit = () =>
    ask({
      title: "Edit the mark",
      action: "Save",
      fields: wordsOf(marks, mark),
      submit: (words) => change(mark.revision, words),
    });

  async function remove() {
    const { revision } = await change(mark.revision, { removed: true });
    const accept = () => change(revision, { removed: false }).then(() => tell("The mark is back."));
    tell("The mark is removed.", { title: "Undo", accept });
  }

  async function history() {
    const revisions = await take(api.GET("/api/marks/{mark_id}/history", { params }));
    const rows = revisions.toReversed().map((past) => (
      <p key={past.revision} class="words">
        {past.removed
          ? "Removed"
          : [past.label, past.description].filter(Boolean).join(": ") || "No words"}
        <small>
          {past.changed_by}, {when(past.changed)}
        </small>
      </p>
    ));
    showDialog("History of the mark", rows);
  }

  return (
    <Section title={mark.label ?? "Selected mark"}>
      <p class="words">
        {mark.description}
        <small>
          {mark.author}, {when(mark.created)}
          {mark.snapshot?.objective && `, at ${mark.snapshot.objective}`}
        </small>
      </p>
      <div class="choices">
        {isStaff() && (
          <>
            <Button
              kind="primary"
              disabled={!mayDrive()}
              onClick={async () => tell(await goToMark(mark))}
            >
              Drive there
            </Button>
            <Button onClick={edit}>Edit</Button>
            <Button onClick={remove} label="Remove the mark">
              Remove
            </Button>
          </>
        )}
        <Button onClick={history}>History</Button>
      </div>
    </Section>
  );
}
