/** The whole slide, with the field outlined on it. */

import { useEffect, useState } from "preact/hooks";
import { type Api, account, api, take } from "../api";
import { colourOf } from "../format";
import { attempt } from "../shell/notices";
import { Button, useLoad } from "../shell/widgets";
import { cornersOf, thumbnailUrl } from "../slides/adding";
import { goTo, mayDrive } from "./actions";

const COVERAGE_EVERY_MS = 2500;
const MARKS_DRAWN = 500;

export function Panorama({ scene, slide }: { scene: Api["Scene"]; slide: Api["Slide"] }) {
  const { fix, following, inside } = scene.whereabouts ?? {};
  const params = { path: { slide_id: slide.id } };
  const marks = useLoad(() => take(api.GET("/api/slides/{slide_id}/marks", { params })), slide.id);
  const [round, setRound] = useState(0);
  const unknownMark = inside?.find(
    ({ mark }) => marks.data && !marks.data.some(({ id }) => id === mark.id),
  )?.mark.id;
  const dot = Math.max(slide.width, slide.height) / 110;

  useEffect(() => void (unknownMark && marks.reload()), [unknownMark]);
  useEffect(() => {
    const timer = following
      ? setInterval(() => setRound(Date.now()), COVERAGE_EVERY_MS)
      : undefined;
    return () => clearInterval(timer);
  }, [following]);

  const drive = attempt((event: MouseEvent) => {
    const toSlide = (event.currentTarget as SVGSVGElement).getScreenCTM()?.inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toSlide);
    const onSlide = x >= 0 && y >= 0 && x <= slide.width && y <= slide.height;
    return onSlide && mayDrive() && goTo({ slide_id: slide.id, point: [x, y] });
  });
  const user = new URLSearchParams({
    user: scene.holder ?? account.value?.name ?? "",
    round: `${round}`,
  });
  const whole = { width: slide.width, height: slide.height, preserveAspectRatio: "none" };

  return (
    <>
      {/* biome-ignore lint/a11y/useKeyWithClickEvents: "next mark" and the arrows do this by key */}
      <svg
        class={mayDrive() ? "panorama aim" : "panorama"}
        viewBox={`0 0 ${slide.width} ${slide.height}`}
        aria-label="Panorama"
        onClick={drive}
      >
        <image href={thumbnailUrl(slide)} {...whole} />
        {following && (
          <image class="coverage" href={`/api/slides/${slide.id}/coverage?${user}`} {...whole} />
        )}
        {marks.data?.slice(0, MARKS_DRAWN).map(({ id, figure, label }) => (
          <circle
            key={id}
            cx={figure.points[0]?.[0]}
            cy={figure.points[0]?.[1]}
            r={dot}
            fill={colourOf(label)}
          />
        ))}
        {fix && scene.frame_size && (
          <polygon class="field" points={cornersOf(fix.matrix, scene.frame_size).join(" ")} />
        )}
        {fix && <circle class="here" cx={fix.centre[0]} cy={fix.centre[1]} r={dot / 2} />}
      </svg>
      {following && mayDrive() && (
        <p class="line">
          <span class="muted grow">Green has been seen.</span>
          <Button
            kind="quiet"
            onClick={() =>
              take(api.DELETE("/api/slides/{slide_id}/coverage", { params })).then(() =>
                setRound(Date.now()),
              )
            }
          >
            Start afresh
          </Button>
        </p>
      )}
    </>
  );
}
