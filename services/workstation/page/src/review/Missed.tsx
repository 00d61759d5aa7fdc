/** The slide with the cells that were found ringed, for pointing at one that was not. */

import { useMemo } from "preact/hooks";
import { type Api, api, take } from "../api";
import { colourOf } from "../format";
import { ask } from "../shell/dialogs";
import { Empty, Pending, useLoad } from "../shell/widgets";
import type { Shape } from "../slides/overlay";
import { type Drawn, Viewer } from "../slides/Viewer";
import type { Change } from "./Smear";

export function Missed({
  screen,
  classes,
  change,
}: {
  screen: Api["Screen"];
  classes: string[];
  change: Change;
}) {
  const slides = useLoad(() => take(api.GET("/api/slides")), "");
  const slide = slides.data?.find(({ id }) => id === screen.slide_id);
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
  const add = ({ point }: Drawn) =>
    point &&
    ask({
      title: "Add a missed cell",
      action: "Add",
      fields: { label: { label: "Class", options: classes } },
      submit: ({ label }) =>
        change((params) =>
          take(api.POST("/api/screens/{screen_id}/cells", { params, body: { point, label } })),
        ),
    });
  if (!slides.data) return <Pending of={slides} />;
  return slide ? (
    <Viewer slide={slide} shapes={shapes} tool="point" onDraw={add} />
  ) : (
    <Empty title="The slide has been removed" />
  );
}
