/** The slide with the cells that were found ringed, for pointing at one that was not. */

import { useMemo } from "preact/hooks";
import { type Api, api, type Box, Refusal, take } from "../api";
import { colourOf } from "../format";
import { ask } from "../shell/dialogs";
import { Empty, Pending } from "../shell/widgets";
import { useSlide } from "../slides/adding";
import type { Shape } from "../slides/overlay";
import { type Drawn, Viewer } from "../slides/Viewer";
import type { Change } from "./changes";
import { isClump } from "./Group";

export function Missed({
  screen,
  classes,
  change,
  near,
}: {
  screen: Api["Screen"];
  classes: string[];
  change: Change;
  near?: Api["ScreenedCell"];
}) {
  const slide = useSlide(screen.slide_id);
  const shapes = useMemo(
    () =>
      screen.cells.map(
        ({ id, centre, label }): Shape => ({
          id,
          figure: { kind: "point", points: [centre] },
          colour: colourOf(label),
        }),
      ),
    [screen.cells],
  );
  // A chosen clump fills the view, so that its cells can be pointed at.
  const goal = useMemo((): Box | undefined => {
    if (!near || !isClump(near)) return;
    const [[x, y], reach] = [near.centre, near.radius_px];
    return [x - reach, y - reach, x + reach, y + reach];
  }, [near?.id]);
  const add = ({ point }: Drawn) =>
    point &&
    ask({
      title: "Add a missed cell",
      action: "Add",
      fields: { label: { label: "Class", options: classes } },
      submit: ({ label }) =>
        change((params) =>
          take(api.POST("/api/screens/{screen_id}/cells", { params, body: { point, label } })),
        ).catch((error) => {
          const taken = error instanceof Refusal && error.status === 409;
          throw taken ? new Error("A cell is already there; reclassify it instead.") : error;
        }),
    });
  if (slide.data === undefined) return <Pending of={slide} />;
  return slide.data ? (
    <Viewer slide={slide.data} shapes={shapes} goal={goal} tool="point" onDraw={add} />
  ) : (
    <Empty title="The slide has been removed" />
  );
}
