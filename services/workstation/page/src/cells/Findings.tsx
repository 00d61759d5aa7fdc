/** The suggestion, its evidence and the measurements. */

import type { Api } from "../api";
import { confidence, likeliestWords, when } from "../format";
import { attempt } from "../shell/notices";
import { link } from "../shell/route";
import { Button, Facts, Section } from "../shell/widgets";
import { type Attribute, answer, asSaved, busy, examine, image, libraries, options } from "./state";

const ATTRIBUTES: Attribute[] = ["shape", "texture", "area", "colour"];
const UNITS = { _um2: "µm²", _um: "µm", _px2: "px²", _px: "px" };

const change = attempt((changes: Partial<typeof options.value>) => {
  options.value = { ...options.value, ...changes };
  return examine();
});

export function Findings() {
  const { result, cell } = answer.value ?? {};
  const { library, attributes, exclude_own_case } = options.value;
  const toggled = (one: Attribute) =>
    attributes.includes(one) ? attributes.filter((other) => other !== one) : [...attributes, one];
  return (
    <>
      <div class={busy.value ? "stale" : undefined} aria-busy={busy.value}>
        <Section title="Suggestion">
          {result ? (
            <Verdict result={result} />
          ) : libraries.value?.length === 0 ? (
            <p class="muted">
              There is no <a href={link("libraries")}>library</a> to compare with yet. Add this cell
              to begin one.
            </p>
          ) : (
            <p class="muted">{busy.value ? "Searching…" : "None."}</p>
          )}
        </Section>
      </div>
      {!!libraries.value?.length && (
        <Section
          title="Compare with"
          extra={
            <select
              aria-label="Library"
              value={library}
              onChange={(event) => change({ library: event.currentTarget.value })}
            >
              {libraries.value.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          }
        >
          <div class="choices">
            <Button
              pressed={!attributes.length}
              onClick={() => change({ attributes: [] })}
              title="The metric learned from this library"
            >
              learned
            </Button>
            {ATTRIBUTES.map((one) => (
              <Button
                key={one}
                pressed={attributes.includes(one)}
                onClick={() => change({ attributes: toggled(one) })}
              >
                {one}
              </Button>
            ))}
          </div>
          {image.value?.case && (
            <label class="check">
              <input
                type="checkbox"
                checked={exclude_own_case}
                onChange={(event) => change({ exclude_own_case: event.currentTarget.checked })}
              />
              Leave out this case's own cells
            </label>
          )}
        </Section>
      )}
      {cell && <Measurements cell={cell} />}
    </>
  );
}

function Verdict({ result }: { result: Api["SearchResult"] }) {
  const saved = asSaved.value;
  const source =
    result.pixel_size_source === "estimated"
      ? "estimated from the red cells"
      : "assumed to be the library's";
  return (
    <>
      <p class={result.suggestion ? "verdict" : "verdict warn"}>
        <strong>{result.suggestion ?? "No decision"}</strong>
        {result.confidence !== null && <span>{confidence(result.confidence)} confidence</span>}
      </p>
      {result.explanation && <p>{result.explanation}</p>}
      {!result.suggestion && <p>{likeliestWords(result.likeliest)}</p>}
      {Object.entries(result.votes).map(([label, votes]) => (
        <div class="line" key={label}>
          <span class="vote">{label}</span>
          <meter class="grow" value={votes} max={result.matches.length} />
          <output>
            {votes} of {result.matches.length}
          </output>
        </div>
      ))}
      <p class="muted">
        It can only suggest {result.classes.join(", ") || "nothing yet"}.
        {result.unfamiliar &&
          " The library has few cells of such a stain and camera, so it is more cautious."}
        {result.assumed_pixel_size_um &&
          ` The pixel size was ${source}: about ${result.assumed_pixel_size_um.toPrecision(2)} µm.`}
        {result.cell?.cut_off && " This cell is cut off by the edge."}
      </p>
      {saved && (
        <p class="muted">
          When {saved.saved_by} saved it, {when(saved.saved)}:{" "}
          {saved.result?.suggestion ?? "no decision"}.
        </p>
      )}
    </>
  );
}

function Measurements({ cell }: { cell: Api["MeasuredCell"] }) {
  const reach = 1.1 * Math.max(...cell.shape.flat().map(Math.abs));
  const rows = Object.entries(cell.measurements)
    .filter(([name]) => !(cell.pixel_size_um && /_px2?$/.test(name)))
    .map(([name, value]): [string, string] => {
      const [suffix = "", unit = ""] =
        Object.entries(UNITS).find(([end]) => name.endsWith(end)) ?? [];
      return [
        name.slice(0, name.length - suffix.length).replaceAll("_", " "),
        `${+value.toPrecision(3)} ${unit}`,
      ];
    });
  return (
    <Section title="Measurements">
      <div class="measurements">
        <Facts rows={rows.sort()} />
        <figure>
          <svg
            viewBox={`${-reach} ${-reach} ${2 * reach} ${2 * reach}`}
            aria-label="Normalised shape of the nucleus"
          >
            <polygon points={cell.shape.join(" ")} />
          </svg>
          <figcaption class="muted">normalised nucleus</figcaption>
        </figure>
      </div>
    </Section>
  );
}
