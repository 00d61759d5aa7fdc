/** The differential, the comments and the signature. */

import { useState } from "preact/hooks";
import { type Api, api, has, isStaff, take } from "../api";
import { counted, formerly, when } from "../format";
import { ask } from "../shell/dialogs";
import { complain, tell } from "../shell/notices";
import { currentCase } from "../shell/route";
import { Button, Section, useCase } from "../shell/widgets";
import { type Change, Overtaken, whose } from "./changes";
import { unviewed } from "./viewing";

interface Props {
  screen: Api["Screen"];
  editable: boolean;
  change: Change;
  saving: boolean;
  picturesMissing: boolean;
  onSigned: (screen: Api["Screen"]) => void;
}

export function Summary({ screen, editable, change, saving, picturesMissing, onSigned }: Props) {
  const { differential, provenance, revision } = screen;
  const [draft, setDraft] = useState<string>(); // the conclusion of a signature that was refused
  const obstacles = [...screen.obstacles];
  const toView = unviewed(screen);
  if (!obstacles.length && toView.length && has("pathologist"))
    obstacles.push(`To sign, view these yourself: ${toView.join(", ")}.`);
  if (picturesMissing) obstacles.push("Some cells have no picture.");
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
      submit: ({ text }) => {
        const body = what === "case" ? { text, revision } : { text };
        return change((params) =>
          take(api.POST(`/api/screens/{screen_id}/${what}`, { params, body })),
        );
      },
    });
  // The dialog keeps to the revision that it was opened on, whatever arrives behind it.
  const sign = () =>
    ask({
      title: `Sign the report of ${whose(screen)}`,
      note: "Signing freezes the images, the classes and the versions. After it, only an amendment changes anything.",
      action: "Sign",
      fields: {
        conclusion: {
          label: "Conclusion",
          value: draft ?? screen.conclusion,
          kind: "area",
          optional: true,
        },
      },
      submit: async ({ conclusion }) => {
        try {
          await change(async (params) => {
            const body = { revision, conclusion };
            const signed = await take(api.POST("/api/screens/{screen_id}/sign", { params, body }));
            onSigned(signed);
            return signed;
          });
          setDraft(undefined);
          tell("The report is signed.");
        } catch (error) {
          if (!(error instanceof Overtaken)) throw error;
          setDraft(conclusion === screen.conclusion ? undefined : conclusion);
          complain(
            error.now?.state === "signed"
              ? "The report was already signed."
              : "Not signed: someone else has worked on this smear meanwhile. Check it again.",
          );
        }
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
          {provenance.classes.length
            ? `Suggested from the library ${provenance.library}, which knows only ${provenance.classes.join(", ")}.`
            : provenance.library
              ? `The library ${provenance.library} had no cells yet, so no class was suggested.`
              : "Screened with no library, so no class was suggested."}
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
        {screen.needs_amendment && <SignedFor key={screen.identified_in} screen={screen} />}
        {screen.conclusion && (
          <p class="words">
            {screen.conclusion}
            <small>Conclusion of the last report</small>
          </p>
        )}
        {draft && (
          <p class="words">
            {draft}
            <small>Your conclusion, not signed yet</small>
          </p>
        )}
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
              disabled={!!obstacles.length || saving || !has("pathologist")}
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
                {version === screen.reports && screen.needs_amendment && (
                  <span class="warn">, needs amendment</span>
                )}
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

/** The staff see the corrected patient above the cells; a viewer sees the one who was signed for. */
function SignedFor({ screen }: { screen: Api["Screen"] }) {
  const former = useCase(screen.case)?.former_patients ?? [];
  if (!isStaff())
    return <p class="warn">It was signed for {whose(screen)}, before a correction.</p>;
  return (
    <p class="warn">
      The last report was not signed for {whose(screen)}. {!!former.length && formerly(former)}
    </p>
  );
}
