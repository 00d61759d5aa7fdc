/** The worklist. A barcode scanner types an accession number and Enter, as a person would. */

import { useEffect, useRef } from "preact/hooks";
import { type Api, api, getCase, imageUrl, isStaff, take, takeIfThere } from "./api";
import { openSaved } from "./cells/state";
import { formerly, notShown, when } from "./format";
import { StateTag } from "./review/Review";
import { share } from "./sharing";
import { ask, useOwnDialogs } from "./shell/dialogs";
import { attempt } from "./shell/notices";
import { currentCase, link } from "./shell/route";
import {
  Button,
  chooseFile,
  Empty,
  Identity,
  Pending,
  Section,
  useLoad,
  useSearch,
} from "./shell/widgets";
import { addSlide, thumbnailUrl } from "./slides/adding";

export function Cases() {
  const list = useSearch((query) => take(api.GET("/api/cases", { params: { query } })));
  const { text: search, setText: setSearch } = list;
  const input = useRef<HTMLInputElement>(null);
  const rows = list.data?.rows ?? [];
  const chosen = rows.find((row) => row.case.accession === currentCase.value);
  useEffect(() => input.current?.focus(), []);
  // The case may have been opened elsewhere since this list was loaded.
  const sought = useRef<string | null>(null);
  useEffect(() => {
    if (list.stale || !sought.current) return;
    sought.current = null;
    if (!chosen) list.reload();
  });

  const openNew = (accession: string) =>
    ask({
      title: "Open a case",
      action: "Open",
      standalone: true,
      fields: {
        accession: { label: "Accession number", value: accession },
        patient: { label: "Patient identifier", optional: true },
      },
      submit: async ({ accession, patient }) => {
        const opened = await take(
          api.POST("/api/cases", { body: { accession, patient: patient || null } }),
        );
        currentCase.value = opened.accession;
        setSearch("");
        list.reload();
      },
    });

  // Only an exact number opens a case: a near one may be another patient's.
  const enter = attempt(async (event: SubmitEvent) => {
    event.preventDefault();
    const typed = input.current?.value.trim() ?? "";
    input.current?.select();
    currentCase.value = null;
    if (!typed) return;
    const found = await takeIfThere(getCase(typed));
    currentCase.value = sought.current = found?.accession ?? null;
    if (!found && isStaff()) openNew(typed);
  });

  return (
    <div class="split">
      <div class="stage">
        <form class="toolbar" onSubmit={enter}>
          <input
            ref={input}
            class="grow"
            type="search"
            aria-label="Search cases"
            placeholder="Scan or type an accession number, a patient or a slide"
            value={search}
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
          {isStaff() && <Button onClick={() => openNew("")}>Open a case</Button>}
        </form>
        {!list.data ? (
          <Pending of={list} />
        ) : rows.length ? (
          <div class={list.stale ? "scroll stale" : "scroll"}>
            <table class="list">
              <thead>
                <tr>
                  <th>Accession</th>
                  <th>Patient</th>
                  <th>Slides</th>
                  <th>Review</th>
                  <th>Opened</th>
                </tr>
              </thead>
              <tbody>
                {rows.map(({ case: one, slides, screens }) => (
                  <tr
                    key={one.id}
                    aria-selected={one === chosen?.case}
                    onClick={() => (currentCase.value = one.accession)}
                  >
                    <td>
                      <button type="button" class="link">
                        {one.accession}
                      </button>
                    </td>
                    <td>{one.patient}</td>
                    <td>{slides.length || ""}</td>
                    <td>
                      {screens[0] && (
                        <StateTag
                          screen={screens.find((one) => one.needs_amendment) ?? screens[0]}
                        />
                      )}
                    </td>
                    <td class="muted">{when(one.opened)}</td>
                  </tr>
                ))}
              </tbody>
            </table>
            {list.data.total > rows.length && (
              <p class="muted pad">
                {notShown(list.data, rows.length, "older case")}; search to find them.
              </p>
            )}
          </div>
        ) : list.stale ? (
          <Pending of={list} />
        ) : (
          <Empty title={search ? "No case matches" : "No cases yet"}>
            <p>
              {isStaff()
                ? "Scan or type an accession number and press Enter to open one."
                : "You see only what is shared with you."}
            </p>
          </Empty>
        )}
      </div>
      <aside>
        {chosen ? <Work key={chosen.case.id} work={chosen} reload={list.reload} /> : <Guide />}
      </aside>
    </div>
  );
}

function Guide() {
  if (!isStaff()) return <p class="muted pad">Choose a case.</p>;
  return (
    <Section title="Where to begin">
      <ul class="guide">
        <li>
          <a href={link("microscope")}>Microscope</a> Find a cell, then press Transfer to see what
          it resembles.
        </li>
        <li>
          <a href={link("cells")}>Cells</a> Drop a picture of a cell for a suggestion.
        </li>
        <li>
          <a href={link("slides")}>Slides</a> Mark places on a scan, and drive back to them.
        </li>
        <li>
          <a href={link("review")}>Review</a> Check a smear's differential, and sign it.
        </li>
      </ul>
    </Section>
  );
}

function Work({ work, reload }: { work: Api["CaseWork"]; reload: () => void }) {
  const accession = work.case.accession;
  useOwnDialogs();
  const saved = useLoad(
    async () =>
      isStaff() ? take(api.GET("/api/cases/results", { params: { query: { accession } } })) : [],
    accession,
  );
  const correct = () =>
    ask({
      title: `The patient of case ${accession}`,
      note: "Reports that are already signed keep the old identifier until they are amended.",
      action: "Save",
      fields: { patient: { label: "Patient identifier", value: work.case.patient } },
      submit: ({ patient }) =>
        take(api.PATCH("/api/cases", { body: { accession, patient } })).then(reload),
    });
  const upload = async () => addSlide(await chooseFile(), reload);
  return (
    <>
      <div class="toolbar">
        <Identity accession={accession} patient={work.case.patient} />
        <span class="grow" />
        {isStaff() && <Button onClick={correct}>Edit</Button>}
        {isStaff() && (
          <Button
            onClick={() =>
              share(`case ${accession}`, { case: accession }, (user) =>
                user.shared_cases.includes(accession),
              )
            }
          >
            Share
          </Button>
        )}
      </div>
      {isStaff() && !!work.case.former_patients.length && (
        <p class="muted pad">{formerly(work.case.former_patients)}</p>
      )}
      <Section title="Slides" extra={isStaff() && <Button onClick={upload}>Add a slide</Button>}>
        {work.slides.map((slide) => (
          <a key={slide.id} class="row" href={link("slides", slide.id)}>
            <img src={thumbnailUrl(slide)} alt="" />
            {slide.name}
          </a>
        ))}
        {!work.slides.length && <p class="muted">None yet.</p>}
      </Section>
      <Section title="Screened smears">
        {work.screens.map((screen) => (
          <a key={screen.id} class="row" href={link("review", screen.id)}>
            <span class="grow">
              {screen.slide}
              <small>{when(screen.screened)}</small>
            </span>
            <StateTag screen={screen} />
          </a>
        ))}
        {!work.screens.length && (
          <p class="muted">{isStaff() ? "None yet." : "None is signed yet."}</p>
        )}
      </Section>
      {!!saved.data?.length && (
        <Section title="Saved results">
          {saved.data.map((one) => (
            <button
              type="button"
              key={`${one.saved_by}${one.number}`}
              class="row"
              onClick={attempt(() => openSaved(one))}
            >
              <img src={imageUrl(one.image.file)} alt="" />
              <span>
                {one.result?.suggestion ?? "No decision"}
                <small>
                  {one.saved_by}, {when(one.saved)}
                </small>
              </span>
            </button>
          ))}
        </Section>
      )}
    </>
  );
}
