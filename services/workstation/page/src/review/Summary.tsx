/** The differential, the comments and the signature. */

import { type Api, account, api, has, take } from "../api";
import { counted, when } from "../format";
import { ask } from "../shell/dialogs";
import { tell } from "../shell/notices";
import { currentCase } from "../shell/route";
import { Button, Section } from "../shell/widgets";
import type { Change } from "./Smear";

interface Props {
  screen: Api["Screen"];
  editable: boolean;
  change: Change;
}

export function Summary({ screen, editable, change }: Props) {
  const { differential, provenance } = screen;
  const viewed = screen.viewed.filter(({ by }) => by === account.value?.name);
  const unviewed = differential.classes.filter(
    ({ label }) => !viewed.some((one) => one.label === label),
  );
  const obstacles = [...screen.obstacles];
  if (!obstacles.length && unviewed.length && has("pathologist")) {
    obstacles.push(
      `To sign, view these yourself: ${unviewed.map(({ label }) => label).join(", ")}.`,
    );
  }
  const write = (
    what: "comments" | "case" | "amend",
    title: string,
    label: string,
    value?: string | null,
  ) =>
    ask({
      title,
      action: "Save",
      fields: { text: { label, value, kind: what === "case" ? "text" : "area" } },
      submit: (body) =>
        change((params) => take(api.POST(`/api/screens/{screen_id}/${what}`, { params, body }))),
    });
  const sign = () =>
    ask({
      title: `Sign the report of case ${screen.case}`,
      note: "Signing freezes the images, the classes and the versions. After it, only an amendment changes anything.",
      action: "Sign",
      fields: { conclusion: { label: "Conclusion", kind: "area", optional: true } },
      submit: async ({ conclusion }) => {
        await change((params, revision) =>
          take(
            api.POST("/api/screens/{screen_id}/sign", { params, body: { revision, conclusion } }),
          ),
        );
        tell("The report is signed.");
      },
    });
  return (
    <aside>
      <Section
        title="Differential"
        extra={<span class="muted">{counted(differential.white_cells, "white cell")}</span>}
      >
        <table class="differential">
          <tbody>
            {differential.classes.map(({ label, count, percent, role }) => (
              <tr key={label}>
                <th>{label}</th>
                <td>
                  {role === "white cell" ? (
                    <meter value={percent ?? 0} max={100} />
                  ) : (
                    <small>{role === "not counted" ? role : "per 100"}</small>
                  )}
                </td>
                <td>{count}</td>
                <td>
                  {percent !== null && `${percent.toFixed(1)}${role === "white cell" ? "%" : ""}`}
                </td>
              </tr>
            ))}
            {!!differential.undecided && (
              <tr class="warn">
                <th>undecided</th>
                <td />
                <td>{differential.undecided}</td>
                <td>{differential.undecided_percent.toFixed(1)}%</td>
              </tr>
            )}
          </tbody>
        </table>
        {screen.warnings.map((warning) => (
          <p key={warning} class="warn">
            {warning}
          </p>
        ))}
        <p class="muted">
          Suggested from the library {provenance.library}, which knows only{" "}
          {provenance.classes.join(", ")}.
        </p>
      </Section>
      <Section
        title="Comments"
        extra={
          editable && (
            <Button onClick={() => write("comments", "Comment", "Comment")}>Comment</Button>
          )
        }
      >
        {screen.comments.map(({ text, by, at }) => (
          <p key={at} class="words">
            {text}
            <small>
              {by}, {when(at)}
            </small>
          </p>
        ))}
      </Section>
      <Section title="Report">
        {screen.state !== "signed" &&
          obstacles.map((obstacle) => (
            <p key={obstacle} class="muted">
              {obstacle}
            </p>
          ))}
        <div class="choices">
          {editable && !screen.case && (
            <Button
              onClick={() => write("case", "Set the case", "Accession number", currentCase.value)}
            >
              Set the case
            </Button>
          )}
          {editable && (
            <Button
              kind="primary"
              onClick={sign}
              disabled={!!obstacles.length || !has("pathologist")}
            >
              {has("pathologist") ? "Sign" : "A pathologist signs"}
            </Button>
          )}
          {screen.state === "signed" && has("pathologist") && (
            <Button onClick={() => write("amend", "Amend the report", "Reason")}>Amend</Button>
          )}
        </div>
        {Array.from({ length: screen.reports }, (_, index) => screen.reports - index).map(
          (version) => (
            <div class="line" key={version}>
              <span class="grow">
                Version {version}
                {version < screen.reports && <span class="muted">, superseded</span>}
              </span>
              {Object.entries({ html: "Print", csv: "CSV", fhir: "FHIR" }).map(([kind, title]) => (
                <a
                  key={kind}
                  href={`/api/screens/${screen.id}/reports/${version}.${kind}`}
                  target={kind === "html" ? "_blank" : undefined}
                  rel="noreferrer"
                >
                  {title}
                </a>
              ))}
            </div>
          ),
        )}
      </Section>
    </aside>
  );
}
