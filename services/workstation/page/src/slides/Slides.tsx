import { useEffect, useMemo, useState } from "preact/hooks";
import { type Api, api, type Box, isStaff, take } from "../api";
import { colourOf, notShown, when } from "../format";
import { startScreen } from "../review/Review";
import { share } from "../sharing";
import { ask, useOwnDialogs } from "../shell/dialogs";
import { go, link, route } from "../shell/route";
import {
  Button,
  CaseTag,
  chooseFile,
  Empty,
  Pending,
  SearchBox,
  Section,
  takesFile,
  useKeys,
  useLoad,
  useSearch,
} from "../shell/widgets";
import { addSlide, cornersOf, thumbnailUrl, useSlide } from "./adding";
import { describeNew, MarkList } from "./Marks";
import { placed, type Shape } from "./overlay";
import { locatePhoto, PhotoPanel, photo } from "./photo";
import { type Tool, Viewer } from "./Viewer";

const TOOLS: [Tool, string, string][] = [
  ["pan", "Pan", "h"],
  ["point", "Point", "p"],
  ["box", "Box", "b"],
  ["polygon", "Polygon", "g"],
];
const SLIDE_FILE = /\.(svs|ndpi|scn|bif|czi|svslide)$/i;
const LARGEST_PHOTO_BYTES = 40e6;

const findPhoto = async () => locatePhoto(await chooseFile("image/*"));

export function Slides() {
  const { id } = route.value;
  return id ? <Opened key={id} id={id} /> : <Shelf />;
}

function takesSlideOrPhoto(added: () => void) {
  const dropped = (file: File) =>
    SLIDE_FILE.test(file.name) || file.size > LARGEST_PHOTO_BYTES
      ? addSlide(file, added)
      : locatePhoto(file);
  return isStaff() ? takesFile(dropped) : {};
}

function Opened({ id }: { id: string }) {
  const slide = useSlide(id);
  if (slide.data === undefined) return <Pending of={slide} />;
  if (!slide.data) return <Empty title="The slide has been removed" />;
  return (
    <div class="split" {...takesSlideOrPhoto(slide.reload)}>
      <OneSlide slide={slide.data} changed={slide.reload} />
    </div>
  );
}

function Shelf() {
  const list = useSearch((query) => take(api.GET("/api/slides", { params: { query } })));
  const { slides = [], total = 0 } = list.data ?? {};
  return (
    <div class="split" {...takesSlideOrPhoto(list.reload)}>
      <div class="stage">
        <div class="toolbar">
          <SearchBox of={list} label="Search slides" />
          {isStaff() && <Button onClick={findPhoto}>Find a photo</Button>}
          {isStaff() && (
            <Button kind="primary" onClick={async () => addSlide(await chooseFile(), list.reload)}>
              Add a slide
            </Button>
          )}
        </div>
        {slides.length ? (
          <div class={`scroll gallery large${list.stale ? " stale" : ""}`}>
            {slides.map((slide) => (
              <a key={slide.id} class="tile" href={link("slides", slide.id)}>
                <img src={thumbnailUrl(slide)} alt="" loading="lazy" />
                <b>{slide.name}</b>
                <small>
                  {slide.case ?? "No case"} · {when(slide.added)}
                </small>
              </a>
            ))}
            {list.data && total > slides.length && (
              <p class="muted">
                {notShown(list.data, slides.length, "more slide")}; search to find them.
              </p>
            )}
          </div>
        ) : list.stale ? (
          <Pending of={list} />
        ) : (
          <Empty title={list.text ? "No slide matches" : "No slides yet"}>
            <p>
              {isStaff()
                ? "Add a scanner's file, or scan a slide on the microscope."
                : "You see only what is shared with you."}
            </p>
          </Empty>
        )}
      </div>
      {photo.value && (
        <aside>
          <PhotoPanel />
        </aside>
      )}
    </div>
  );
}

function OneSlide({ slide, changed }: { slide: Api["Slide"]; changed: () => void }) {
  const params = { path: { slide_id: slide.id } };
  const marks = useLoad(() => take(api.GET("/api/slides/{slide_id}/marks", { params })), slide.id);
  useOwnDialogs();
  const [tool, setTool] = useState<Tool>("pan");
  const [selected, select] = useState<string>();
  const [goal, setGoal] = useState<Box>();
  const { image, shown } = photo.value ?? {};
  const field = useMemo((): Shape[] => {
    if (!image || shown?.slide_id !== slide.id) return [];
    return [
      {
        id: "photo",
        figure: { kind: "polygon", points: cornersOf(shown.matrix, [image.width, image.height]) },
        colour: "#fff",
        bold: true,
      },
    ];
  }, [image, shown, slide.id]);
  const shapes = useMemo(
    () => [
      ...(marks.data ?? []).map(({ id, figure, label }) => ({
        id,
        figure,
        colour: colourOf(label),
        bold: id === selected,
      })),
      ...field,
    ],
    [marks.data, selected, field],
  );
  useEffect(() => field[0] && setGoal(placed(field[0]).box), [field]);
  useKeys(({ key }) => isStaff() && setTool(TOOLS.find((one) => one[2] === key)?.[0] ?? tool));

  const edit = () =>
    ask({
      title: "Name and case",
      action: "Save",
      fields: {
        name: { label: "Name", value: slide.name },
        accession: { label: "Case", value: slide.case, optional: !slide.case },
      },
      submit: async ({ name, accession }) => {
        const change = (body: Api["SlideChange"]) =>
          take(api.PATCH("/api/slides/{slide_id}", { params, body })).finally(changed);
        if (name !== slide.name) await change({ name });
        if (accession && accession !== slide.case) await change({ case: accession });
      },
    });
  const remove = () =>
    ask({
      title: `Remove ${slide.name}?`,
      note: "A slide that has marks cannot be removed.",
      action: "Remove",
      fields: {},
      submit: () => take(api.DELETE("/api/slides/{slide_id}", { params })).then(() => go("slides")),
    });

  return (
    <>
      <div class="stage">
        <div class="toolbar">
          <CaseTag accession={slide.case} />
          <h2 class="name">{slide.name}</h2>
          <span class="grow" />
          {isStaff() && (
            <>
              <div class="choices">
                {TOOLS.map(([one, title, key]) => (
                  <Button
                    key={one}
                    pressed={one === tool}
                    shortcut={key.toUpperCase()}
                    onClick={() => setTool(one)}
                  >
                    {title}
                  </Button>
                ))}
              </div>
              <Button onClick={findPhoto}>Find a photo</Button>
            </>
          )}
        </div>
        <Viewer
          slide={slide}
          shapes={shapes}
          tool={tool}
          goal={goal}
          onSelect={select}
          onDraw={(drawn) => describeNew(slide, drawn, marks, select)}
        />
      </div>
      <aside>
        <PhotoPanel slide={slide} />
        {isStaff() && (
          <Section
            title="Slide"
            extra={
              <span class="muted">
                {slide.pixel_size_um
                  ? `${+slide.pixel_size_um.toPrecision(3)} µm a pixel`
                  : "pixel size unknown"}
              </span>
            }
          >
            <div class="choices">
              <Button onClick={() => startScreen(slide)}>Screen</Button>
              <Button
                onClick={() =>
                  share(slide.name, { slide_id: slide.id }, (user) =>
                    user.shared_slides.includes(slide.id),
                  )
                }
              >
                Share
              </Button>
              <Button onClick={edit}>Edit</Button>
              <Button onClick={remove}>Remove</Button>
            </div>
          </Section>
        )}
        <MarkList
          slide={slide}
          marks={marks}
          selected={selected}
          show={(mark) => {
            select(mark.id);
            setGoal(placed({ ...mark, colour: "" }).box);
          }}
        />
      </aside>
    </>
  );
}
