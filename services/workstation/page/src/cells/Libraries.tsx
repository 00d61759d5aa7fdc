/** Browsing, relabelling and evaluating a library. */

import { useState } from "preact/hooks";
import { type Api, api, imageUrl, take } from "../api";
import { counted, percent } from "../format";
import { share } from "../sharing";
import { ask, showDialog } from "../shell/dialogs";
import { finish, tell } from "../shell/notices";
import { link } from "../shell/route";
import { Button, Empty, Pending, Section, useLoad } from "../shell/widgets";
import { CellRecord, useCloseOnErasureFrom } from "./CellRecord";
import { Learning, startLibrary } from "./Learning";

const PAGE = 96;

export function Libraries() {
  const libraries = useLoad(() => take(api.GET("/api/libraries")), "");
  const [chosen, choose] = useState<{ name?: string; label?: string; page: number }>({ page: 0 });
  if (!libraries.data) return <Pending of={libraries} />;
  const library = libraries.data.find(({ name }) => name === chosen.name) ?? libraries.data[0];
  const start = () =>
    startLibrary((name) => {
      choose({ name, page: 0 });
      libraries.reload();
    });
  if (!library) {
    return (
      <Empty title="No libraries yet">
        <p>
          Add confirmed cells one by one under <a href={link("cells")}>Cells</a>, or a folder of
          them with <code>parfocal cells add</code>. Or start an empty one, which learns from the
          reports that you sign.
        </p>
        <Button kind="primary" onClick={start}>
          Start a library
        </Button>
      </Empty>
    );
  }
  const evaluate = async () => {
    const started = await take(
      api.POST("/api/libraries/evaluate", { params: { query: { library: library.name } } }),
    );
    showDialog(
      `Evaluation of ${library.name}`,
      <Evaluation of={await finish(started)} changed={libraries.reload} />,
    );
  };
  const shareIt = () =>
    share(
      `the library ${library.name}`,
      { library: library.name },
      (user) => user.shared_libraries.includes(library.id),
      "They can then search it over HTTPS, with a token, and see the cells that match.",
      (user) => user.libraries_with_facts.includes(library.id),
    );
  return (
    <div class="split">
      <Gallery
        key={[library.id, chosen.label, chosen.page].join()}
        library={library}
        {...chosen}
        turn={(page) => choose({ ...chosen, page })}
        changed={libraries.reload}
      />
      <aside>
        <Section
          title="Library"
          extra={
            <span class="line">
              <Button onClick={start}>New</Button>
              <Button onClick={shareIt}>Share</Button>
              <Button disabled={!library.size} onClick={evaluate}>
                Evaluate
              </Button>
            </span>
          }
        >
          <select
            aria-label="Library"
            value={library.name}
            onChange={(event) => choose({ name: event.currentTarget.value, page: 0 })}
          >
            {libraries.data.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
          {[[undefined, library.size] as const, ...Object.entries(library.classes)].map(
            ([label, count]) => (
              <button
                type="button"
                key={label}
                class="row"
                aria-pressed={label === chosen.label}
                onClick={() => choose({ name: library.name, label, page: 0 })}
              >
                <span class="grow">{label ?? "All cells"}</span>
                <output>{count.toLocaleString()}</output>
              </button>
            ),
          )}
        </Section>
        {library.described_by === "built-in" && (
          <p class="muted">
            The pretrained model is not installed, so this library has only the built-in
            description, which is less sure of other laboratories' cells.
          </p>
        )}
        <Learning library={library} changed={libraries.reload} />
      </aside>
    </div>
  );
}

const changeCells = async (body: Api["CellsChange"]) =>
  finish(await take(api.PATCH("/api/libraries/cells", { body })));

function relabel(library: string, cells: string[], labels: string[], done: () => void) {
  ask({
    title: `Relabel ${counted(cells.length, "cell")}`,
    action: "Relabel",
    fields: {
      label: { label: "Label", options: labels },
      truth: { label: "How it was established", optional: true },
    },
    submit: async ({ label, truth }) => {
      await changeCells({ library, cells, label, truth: truth || null });
      tell(`Relabelled as ${label}.`);
      done();
    },
  });
}

function Gallery(props: {
  library: Api["Library"];
  label?: string;
  page: number;
  turn: (page: number) => void;
  changed: () => void;
}) {
  const { library, label, page } = props;
  const cells = useLoad(
    () =>
      take(
        api.GET("/api/libraries/cells", {
          params: { query: { library: library.name, label, page } },
        }),
      ),
    "",
  );
  const [selected, select] = useState<string[]>([]);
  const total = label ? (library.classes[label] ?? 0) : library.size;
  const only = selected.length === 1 && cells.data?.find(({ id }) => id === selected[0]);
  const changed = () => {
    select([]);
    cells.reload();
    props.changed();
  };
  const remove = () =>
    ask({
      title: `Remove ${counted(selected.length, "cell")} from ${library.name}?`,
      action: "Remove",
      fields: {},
      submit: () => changeCells({ library: library.name, cells: selected }).then(changed),
    });
  return (
    <div class="stage">
      <div class="toolbar">
        <h2>{label ?? library.name}</h2>
        <span class="muted grow">
          {selected.length ? `${selected.length} selected` : counted(total, "cell")}
        </span>
        <Button
          disabled={!only}
          onClick={() =>
            only && showDialog(only.label, <CellRecord cell={only} library={library.name} />)
          }
        >
          Details
        </Button>
        <Button
          disabled={!selected.length}
          onClick={() => relabel(library.name, selected, Object.keys(library.classes), changed)}
        >
          Relabel
        </Button>
        <Button disabled={!selected.length} onClick={remove}>
          Remove
        </Button>
        <Button disabled={!page} onClick={() => props.turn(page - 1)}>
          Previous
        </Button>
        <Button disabled={(page + 1) * PAGE >= total} onClick={() => props.turn(page + 1)}>
          Next
        </Button>
      </div>
      {!cells.data && <Pending of={cells} />}
      <div class="scroll gallery">
        {cells.data?.map((cell) => (
          <button
            type="button"
            key={cell.id}
            class="tile"
            aria-pressed={selected.includes(cell.id)}
            onClick={() =>
              select(
                selected.includes(cell.id)
                  ? selected.filter((id) => id !== cell.id)
                  : [...selected, cell.id],
              )
            }
          >
            <img src={imageUrl(cell.image.file, cell.box)} alt="" loading="lazy" />
            <b>{cell.label}</b>
            <small>{cell.box ? (cell.case ?? cell.image.name) : "no cell found"}</small>
          </button>
        ))}
      </div>
    </div>
  );
}

function Evaluation({ of, changed }: { of: Api["Evaluation"]; changed: () => void }) {
  useCloseOnErasureFrom(of.library);
  return (
    <>
      <p class="muted">
        {counted(of.cells, "cell")} in {of.folds} folds; a case is never on both sides. Rows are
        true classes, columns suggestions.
      </p>
      <Confusion title="Learned metric" classes={of.classes} scores={of.default} />
      <Confusion title="Shape, texture and area" classes={of.classes} scores={of.paper} />
      <h3>Most likely mislabelled</h3>
      {!of.suspects.length && <p class="muted">None stands out.</p>}
      <div class="gallery">
        {of.suspects.slice(0, 12).map((cell) => (
          <button
            type="button"
            key={cell.id}
            class="tile"
            title="Relabel"
            onClick={() => relabel(of.library, [cell.id], of.classes, changed)}
          >
            <img src={imageUrl(cell.image.file)} alt="" />
            <b>{cell.label}</b>
            <small>looks like {cell.looks_like}</small>
          </button>
        ))}
      </div>
    </>
  );
}

function Confusion({
  title,
  classes,
  scores,
}: {
  title: string;
  classes: string[];
  scores: Api["Scores"];
}) {
  const columns = [...classes, "no decision"];
  return (
    <table class="confusion">
      <caption>
        {title}: {percent(scores.accuracy, 1)} right, J = {scores.j.toFixed(2)} of {classes.length}
      </caption>
      <thead>
        <tr>
          <td />
          {columns.map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {classes.map((truth, row) => (
          <tr key={truth}>
            <th>{truth}</th>
            {columns.map((name, column) => {
              const count = scores.confusion[row]?.[column];
              return (
                <td
                  key={name}
                  class={
                    !count
                      ? undefined
                      : row === column
                        ? "right"
                        : column === classes.length
                          ? "undecided"
                          : "wrong"
                  }
                >
                  {count || ""}
                </td>
              );
            })}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
