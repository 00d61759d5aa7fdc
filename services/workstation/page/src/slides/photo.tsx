/** A dropped photo, and where it lies. */

import { signal } from "@preact/signals";
import { type Api, api, imageUrl, isGone, take, uploadImage } from "../api";
import { onErasure } from "../shell/erasures";
import { go } from "../shell/route";
import { Button, Section } from "../shell/widgets";

interface Photo {
  image: Api["WorkingImage"];
  survey?: Api["Survey"];
  shown?: Api["Place"];
  /** Slides that have gone since the survey. */
  gone?: string[];
}

export const photo = signal<Photo | null>(null);

export async function locatePhoto(file: File | undefined): Promise<void> {
  if (file) await locate(await uploadImage(file));
}

async function locate(image: Api["WorkingImage"], section_of?: string): Promise<void> {
  photo.value = { image };
  try {
    const survey = await take(
      api.POST("/api/slides/locate", { body: { image: image.image, section_of } }),
    );
    photo.value = { image, survey };
    if (survey.fix) showPlace(survey.fix);
  } catch (error) {
    photo.value = null;
    throw error;
  }
}

function showPlace(place: Api["Place"]): void {
  if (photo.value) photo.value = { ...photo.value, shown: place };
  go("slides", place.slide_id);
}

function placesOf({ survey, gone }: Photo): [Api["Place"], string][] {
  const fix = survey?.fix;
  const noted = <Place extends Api["Place"]>(
    places: Place[] = [],
    note: (place: Place) => string,
  ) => places.map((place): [Api["Place"], string] => [place, note(place)]);
  return [
    ...noted(fix ? [fix] : [], (one) => `${one.relation}, score ${one.correlation.toFixed(2)}`),
    ...noted(fix?.other_scans, () => "another scan of this glass"),
    ...noted(fix?.runners_up, ({ score }) => `runner-up, score ${score.toFixed(2)}`),
    ...noted(survey?.equal_places, ({ score }) => `candidate, score ${score.toFixed(2)}`),
  ].filter(([place]) => !gone?.includes(place.slide_id));
}

onErasure(async () => {
  const held = photo.value;
  if (!held) return;
  const gone = [...(held.gone ?? [])];
  for (const [{ slide_id }] of placesOf(held))
    if (await isGone(api.GET("/api/slides/{slide_id}", { params: { path: { slide_id } } })))
      gone.push(slide_id);
  if (!photo.value || photo.value.survey !== held.survey) return;
  // A photo that lies on an erased slide is that patient's too.
  photo.value = gone.includes(held.survey?.fix?.slide_id ?? "") ? null : { ...photo.value, gone };
});

export function PhotoPanel({ slide }: { slide?: Api["Slide"] }) {
  if (!photo.value) return null;
  const { image, survey, shown } = photo.value;
  const fix = survey?.fix;
  const places = placesOf(photo.value);
  return (
    <Section
      title="Where the photo lies"
      extra={
        <Button kind="quiet" onClick={() => (photo.value = null)}>
          Close
        </Button>
      }
    >
      <img class="photo" src={imageUrl(image.image.file)} alt={image.image.name} />
      {!survey ? (
        <p class="muted">Searching…</p>
      ) : fix ? (
        <p class="muted">
          Turned {fix.angle_deg.toFixed(0)}°, zoom {fix.zoom.toFixed(2)}
          {fix.mirrored && ", mirrored"}; {fix.inliers} landmarks agree.
          {fix.unsearched_slides > 0 &&
            ` A localizer was silent, so ${fix.unsearched_slides} slides were not searched for other scans.`}
        </p>
      ) : (
        <p class="warn">
          {places.length ? "Several places fit equally well." : "It was not found on any slide."}
        </p>
      )}
      {places.map(([place, note]) => (
        <button
          type="button"
          key={`${place.slide_id}${place.centre}`}
          class="row"
          aria-pressed={place === shown}
          onClick={() => showPlace(place)}
        >
          <span>
            {place.slide} at {place.centre.map(Math.round).join(", ")}
            <small>{note}</small>
          </span>
        </button>
      ))}
      {survey && !places.length && slide && (
        <Button onClick={() => locate(image, slide.id)}>
          Try {slide.name} as a neighbouring section
        </Button>
      )}
    </Section>
  );
}
