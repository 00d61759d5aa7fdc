/** A library's learning from signed reports, and how often reviewers agreed with it. */

import { type Api, api, take } from "../api";
import { percent } from "../format";
import { ask, showDialog } from "../shell/dialogs";
import { attempt, finish } from "../shell/notices";
import { Button, Pending, Section, useLoad } from "../shell/widgets";

const setLearning = async (library: string, on: boolean) =>
  finish(await take(api.PUT("/api/libraries/learning", { body: { library, on } })));

export function startLibrary(done: (name: string) => void): void {
  ask({
    title: "Start a library that learns",
    note: "Each report that is signed from now on gives it the cells that a person labelled.",
    action: "Start",
    fields: { name: { label: "Name" } },
    submit: ({ name }) => setLearning(name, true).then(() => done(name)),
  });
}

export function Learning({ library, changed }: { library: Api["Library"]; changed: () => void }) {
  const agreement = useLoad(
    () =>
      take(api.GET("/api/libraries/agreement", { params: { query: { library: library.name } } })),
    library.id,
  );
  const counts = agreement.data;
  const any = !!counts && Object.keys(counts.months).length > 0;
  const details = () =>
    counts && showDialog(`Agreement with ${library.name}`, <Details of={counts} />);
  return (
    <>
      <Section title="Learning">
        <label class="check">
          <input
            key={library.id}
            type="checkbox"
            checked={library.learning}
            onChange={attempt((event: Event) =>
              setLearning(library.name, (event.target as HTMLInputElement).checked).finally(
                changed,
              ),
            )}
          />
          Learn from signed reports
        </label>
        <p class="muted">
          Only cells that a person labelled. Amending or erasing a report takes them back.
        </p>
      </Section>
      <Section title="Agreement" extra={any && <Button onClick={details}>By month</Button>}>
        {!counts && <Pending of={agreement} />}
        {counts && !any && <p class="muted">No signed report has its suggestions yet.</p>}
        {counts && any && (
          <table class="agreement">
            <Head names={["Class", "Suggested", "Kept"]} />
            <tbody>
              {[...counts.classes, { ...counts, label: "All" }].map((one) => (
                <tr key={one.label}>
                  <th>{one.label}</th>
                  <td>{one.suggested.toLocaleString()}</td>
                  <td>{kept(one)}</td>
                </tr>
              ))}
              <tr>
                <th>No decision</th>
                <td>{counts.no_decision.toLocaleString()}</td>
              </tr>
            </tbody>
          </table>
        )}
      </Section>
    </>
  );
}

/** Rounded down, so that 100% means every one. */
const kept = (of?: { suggested: number; kept: number }) =>
  of?.suggested ? percent(Math.floor((1000 * of.kept) / of.suggested) / 1000, 1) : "–";

function Head({ names }: { names: string[] }) {
  return (
    <thead>
      <tr>
        {names.map((name) => (
          <th key={name}>{name}</th>
        ))}
      </tr>
    </thead>
  );
}

function Details({ of }: { of: Api["Agreement"] }) {
  const labels = of.classes.map(({ label }) => label);
  return (
    <>
      <table class="agreement">
        <caption>What became of each suggestion</caption>
        <Head names={["Class", "Suggested", "Kept", "Rejected", "Changed to"]} />
        <tbody>
          {of.classes.map((one) => (
            <tr key={one.label}>
              <th>{one.label}</th>
              <td>{one.suggested.toLocaleString()}</td>
              <td>{one.kept.toLocaleString()}</td>
              <td>{one.rejected.toLocaleString()}</td>
              <td>
                {Object.entries(one.changed)
                  .map(([label, count]) => `${label} ${count.toLocaleString()}`)
                  .join(", ")}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      <table class="agreement">
        <caption>Suggestions kept, by month of screening</caption>
        <Head names={["Month", "Suggested", "No decision", "All kept", ...labels]} />
        <tbody>
          {Object.entries(of.months)
            .reverse()
            .map(([month, one]) => (
              <tr key={month}>
                <th>{month}</th>
                <td>{one.suggested.toLocaleString()}</td>
                <td>{one.no_decision.toLocaleString()}</td>
                <td>{kept(one)}</td>
                {labels.map((label) => (
                  <td key={label}>{kept(one.classes.find((own) => own.label === label))}</td>
                ))}
              </tr>
            ))}
        </tbody>
      </table>
    </>
  );
}
