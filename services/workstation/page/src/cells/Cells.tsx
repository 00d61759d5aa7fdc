import { useEffect, useState } from "preact/hooks";
import { type Api, api, getCase, imageUrl, type Point, take } from "../api";
import { when } from "../format";
import { perform } from "../shell/commands";
import { ask, closeDialog, showDialog, useOwnDialogs } from "../shell/dialogs";
import { attempt, complain, finish, tell } from "../shell/notices";
import { currentCase } from "../shell/route";
import { Button, CaseTag, chooseFile, Empty, Pending, takesFile, useLoad } from "../shell/widgets";
import { Canvas, type Handles } from "./Canvas";
import { Findings } from "./Findings";
import { Matches } from "./Matches";
import {
  answer,
  choose,
  examine,
  image,
  loadLibraries,
  openFile,
  openSaved,
  options,
  pick,
  question,
  save,
  segment,
} from "./state";

const open = async () => openFile(await chooseFile("image/*,.tif,.tiff"));
const showSaved = () => showDialog("Your saved images", <Saved />);

export function Cells() {
  useEffect(() => void loadLibraries().catch(complain), []);
  return (
    <div class="split" {...takesFile(openFile)}>
      {image.value ? (
        <Examination key={image.value.image} image={image.value} />
      ) : (
        <Empty title="Drop a picture of a cell or a field here">
          <p>Its white cells are outlined and compared with a library of diagnosed ones.</p>
          <div class="line">
            <Button kind="primary" onClick={open}>
              Open an image
            </Button>
            <Button onClick={() => perform("transfer")}>Take the microscope's field</Button>
            <Button onClick={showSaved}>Saved images</Button>
          </div>
        </Empty>
      )}
    </div>
  );
}

function Examination({ image }: { image: Api["WorkingImage"] }) {
  const [handles, setHandles] = useState<Handles | null>(null);
  useOwnDialogs();

  async function correct() {
    if (handles) return setHandles(null);
    if (!answer.value?.cell) return setHandles(blankHandles(image));
    const { cell, nucleus } = await take(api.POST("/api/cells/handles", { body: question() }));
    setHandles([
      pick.value.contour?.cell ?? cell ?? [],
      ...(pick.value.contour?.nucleus ?? nucleus ?? []),
    ]);
  }

  function reset() {
    setHandles(null);
    return Promise.all([choose({}), segment()]);
  }

  return (
    <>
      <div class="stage">
        <div class="toolbar">
          <CaseTag accession={image.case} />
          <Button kind="quiet" onClick={() => describe(image)} title="Set its case and pixel size">
            <span class="name">{image.image.name}</span>
          </Button>
          <span class="grow" />
          <Button onClick={open}>Open</Button>
          <Button onClick={showSaved}>Saved</Button>
          <Button onClick={correct} pressed={!!handles}>
            Correct
          </Button>
          <Button onClick={reset} disabled={!pick.value.region && !pick.value.contour}>
            Reset
          </Button>
        </div>
        <Canvas image={image} handles={handles} setHandles={setHandles} />
        <Matches />
      </div>
      <aside>
        <Findings />
        <footer class="choices">
          <Button onClick={async () => tell(await save())}>Save the result</Button>
          <Button onClick={confirmCell} disabled={!answer.value?.cell}>
            Add to a library
          </Button>
        </footer>
      </aside>
    </>
  );
}

/** Two rings to begin with, where nothing was found. */
function blankHandles({ width, height }: Api["WorkingImage"]): Handles {
  const [x, y] = pick.value.at ?? [width / 2, height / 2];
  const ring = (radius: number) =>
    Array.from(
      { length: 8 },
      (_, n): Point => [
        x + radius * Math.cos((n * Math.PI) / 4),
        y + radius * Math.sin((n * Math.PI) / 4),
      ],
    );
  const radius = Math.min(width / 4, height / 4, 60);
  return [ring(radius), ring(radius / 2)];
}

function describe(opened: Api["WorkingImage"]) {
  ask({
    title: opened.image.name,
    action: "Set",
    fields: {
      accession: { label: "Case", value: opened.case ?? currentCase.value, optional: true },
      pixel: {
        label: "Micrometres a pixel, if known",
        kind: "number",
        value: `${opened.pixel_size_um ?? ""}`,
        optional: true,
      },
    },
    submit: async ({ accession, pixel }) => {
      const found = accession && (await take(getCase(accession)));
      image.value = {
        ...opened,
        case: found ? found.accession : null,
        pixel_size_um: Number(pixel) || null,
      };
      await examine();
    },
  });
}

/** The label starts empty: a suggestion must not slip into the library unconfirmed. */
function confirmCell() {
  ask({
    title: "Add a confirmed cell",
    action: "Add",
    fields: {
      label: { label: "Label", options: answer.value?.result?.classes },
      truth: {
        label: "How it was established",
        options: ["morphology", "immunophenotyping", "cytogenetics"],
      },
      library: { label: "Library", value: options.value.library },
    },
    submit: async (values) => {
      const body = { ...question(), ...values };
      const result = await finish<{ added: number }>(
        await take(api.POST("/api/libraries/cells", { body })),
      );
      tell(
        result.added
          ? `Added to ${values.library} as ${values.label}.`
          : `${values.library} has this cell already.`,
      );
      await loadLibraries();
    },
  });
}

function Saved() {
  const saved = useLoad(() => take(api.GET("/api/results")), "");
  const remove = (number: number) =>
    take(api.DELETE("/api/results/{number}", { params: { path: { number } } })).then(saved.reload);
  if (!saved.data) return <Pending of={saved} />;
  if (!saved.data.length) return <p class="muted">You have saved none yet.</p>;
  return (
    <>
      {saved.data.map((one) => (
        <div class="line" key={one.number}>
          <button
            type="button"
            class="row grow"
            onClick={attempt(() => openSaved(one).then(closeDialog))}
          >
            <img src={imageUrl(one.image.file)} alt="" />
            <span>
              Image {one.number}: {one.result?.suggestion ?? "no decision"}
              <small>
                {one.case ?? "No case"} · {one.image.name} · {when(one.saved)}
              </small>
            </span>
          </button>
          <Button
            kind="quiet"
            onClick={() =>
              ask({
                title: `Remove image ${one.number}?`,
                action: "Remove",
                fields: {},
                submit: () => remove(one.number),
              })
            }
          >
            Remove
          </Button>
        </div>
      ))}
    </>
  );
}
