/** The list of screened smears, and screening a new one. */

import { type Api, api, isStaff, take } from "../api";
import { counted, notShown, when } from "../format";
import { mayDrive } from "../microscope/actions";
import { ask } from "../shell/dialogs";
import { complain, finish, tell } from "../shell/notices";
import { go, link, route } from "../shell/route";
import { Button, Empty, Pending, SearchBox, useSearch } from "../shell/widgets";
import { Smear } from "./Smear";

const NO_LIBRARY = "None: only group like cells";

export function Review() {
  return route.value.id ? <Smear key={route.value.id} id={route.value.id} /> : <Screens />;
}

export function StateTag({ screen }: { screen: Api["ScreenSummary"] }) {
  if (screen.needs_amendment && screen.state === "signed")
    return <span class="tag bad">needs amendment</span>;
  const words = { open: "to review", signed: "signed", amending: "being amended" }[screen.state];
  return <span class={screen.state === "signed" ? "tag good" : "tag warn"}>{words}</span>;
}

export async function startScreen(chosen?: Api["Slide"]): Promise<void> {
  const shelf = (search = "") => take(api.GET("/api/slides", { params: { query: { search } } }));
  const [{ slides, total }, libraries] = await Promise.all([
    chosen ? { slides: [chosen], total: 1 } : shelf(),
    take(api.GET("/api/libraries")),
  ]);
  if (!slides.length) throw new Error("Screening needs a slide.");
  const classes = [...new Set(libraries.flatMap(({ classes }) => Object.keys(classes ?? {})))];
  const sources = ["the slide's scan", ...(mayDrive() ? ["the microscope"] : [])];
  ask({
    title: "Screen a smear",
    action: "Screen",
    fields: {
      slide: {
        label: "Slide",
        kind: total > slides.length ? "text" : "choice",
        options: slides.map(({ name }) => name),
      },
      library: {
        label: "Library",
        kind: "choice",
        options: [...libraries.map(({ name }) => name), NO_LIBRARY],
      },
      count: { label: "White cells to count", kind: "number", value: "100" },
      marked: {
        label: "Besides the undecided, put marks on",
        kind: "checks",
        options: classes.sort(),
      },
      source: { label: "Look through", kind: "choice", options: sources },
    },
    submit: async ({ slide, library, count, marked, source }) => {
      const named = ({ name }: Api["Slide"]) => name.toLowerCase() === slide.trim().toLowerCase();
      const slide_id = (slides.find(named) ?? (await shelf(slide)).slides.find(named))?.id;
      if (!slide_id) throw new Error(`There is no slide named ${slide}.`);
      const mark_classes = marked.split("\n").filter(Boolean);
      const body = {
        slide_id,
        library: library === NO_LIBRARY ? null : library,
        count: Number(count),
        mark_classes,
        live: source !== sources[0],
      };
      const started = await take(api.POST("/api/screens", { body }));
      const from = route.value;
      finish<string>(started).then(
        (id) => (route.value === from ? go("review", id) : tell(`${slide} is ready for review.`)),
        complain,
      );
    },
  });
}

function Screens() {
  const list = useSearch((query) => take(api.GET("/api/screens", { params: { query } })));
  const start = isStaff() && (
    <Button kind="primary" onClick={startScreen}>
      Screen a smear
    </Button>
  );
  if (!list.data) return <Pending of={list} />;
  const { screens, total } = list.data;
  if (!total && !list.text && !list.stale) {
    return (
      <Empty title="Nothing to review">
        <p>
          {isStaff()
            ? "Screening finds a smear's white cells, and suggests their classes or groups like ones."
            : "You see only the signed reports of cases that are shared with you."}
        </p>
        {start}
      </Empty>
    );
  }
  return (
    <div class="stage">
      <div class="toolbar">
        <h2>Screened smears</h2>
        <SearchBox of={list} label="Search smears" />
        {start}
      </div>
      <div class={list.stale ? "scroll stale" : "scroll"}>
        <table class="list">
          <thead>
            <tr>
              <th>Slide</th>
              <th>Case</th>
              <th>Counted</th>
              <th>State</th>
              <th>Screened</th>
            </tr>
          </thead>
          <tbody>
            {screens.map((screen) => (
              <tr key={screen.id} onClick={() => go("review", screen.id)}>
                <td>
                  <a href={link("review", screen.id)}>{screen.slide}</a>
                </td>
                <td>{screen.case ?? "No case"}</td>
                <td>
                  {counted(screen.differential.white_cells, "white cell")}
                  {!!screen.differential.undecided &&
                    `, ${screen.differential.undecided} undecided`}
                </td>
                <td>
                  <StateTag screen={screen} />
                </td>
                <td class="muted">{when(screen.screened)}</td>
              </tr>
            ))}
          </tbody>
        </table>
        {!total && <p class="muted pad">No smear matches.</p>}
        {total > screens.length && (
          <p class="muted pad">
            {notShown(list.data, screens.length, "older smear")}; search to find them.
          </p>
        )}
      </div>
    </div>
  );
}
