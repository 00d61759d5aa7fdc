/** What is said under a cell's picture, and the classes that a reviewer is offered. */

import type { Api } from "../api";
import { confidence, likeliestWords } from "../format";

type Cell = Api["ScreenedCell"];

const USUAL_CLASSES = [
  ...["neutrophil", "lymphocyte", "monocyte", "eosinophil", "basophil"],
  ...["immature granulocyte", "blast", "erythroblast", "platelet", "smudge cell"],
];

/** The library's classes, or with none the usual ones; then all that reviewers have named. */
export function classesOf({ provenance, cells }: Api["Screen"]): string[] {
  const named = [...new Set(cells.flatMap(({ label }) => label ?? []))];
  const usual = USUAL_CLASSES.map((one) => named.find((own) => own.toLowerCase() === one) ?? one);
  return [...new Set([...(provenance.classes.length ? provenance.classes : usual), ...named])];
}

export function caption(cell: Cell): string {
  const { decision, suggestion } = cell;
  if (!suggestion) return `added by ${decision?.by}`;
  if (suggestion.reason === "no_library") return decision?.by ?? "";
  if (decision) return `${decision.by}; machine: ${suggestion.label ?? "none"}`;
  return suggestion.label
    ? confidence(suggestion.confidence ?? 0)
    : (suggestion.reason ?? "").replaceAll("_", " ");
}

/** Only for a cell that is still undecided, and never worded as a suggestion. */
export function likeliest({ standing, suggestion }: Cell): string {
  const words = standing === "undecided" && likeliestWords(suggestion?.likeliest ?? {});
  return words ? `No decision. ${words}` : "";
}
