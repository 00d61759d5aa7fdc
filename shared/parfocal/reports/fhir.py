"""A report as a FHIR R4B DiagnosticReport, with its observations contained in it.

Classes are the user's own words, so they go as text: a guessed code could name another cell.
"""

import json
from collections import Counter

from parfocal.contracts.screens import ClassCount, Report
from parfocal.reports import wording
from parfocal.smears.counting import as_suggested

TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"
PANEL = {
    "system": "http://loinc.org",
    "code": "24318-8",
    "display": "Manual Differential panel - Blood",
}
HEMATOLOGY = {"system": f"{TERMINOLOGY}/v2-0074", "code": "HM", "display": "Hematology"}
ACCESSION = {"system": f"{TERMINOLOGY}/v2-0203", "code": "ACSN", "display": "Accession ID"}
UCUM = "http://unitsofmeasure.org"


def to_fhir(report: Report) -> bytes:
    """Encode a report as a DiagnosticReport in JSON."""
    screen = report.screen
    common: dict[str, object] = {"status": _status(report)}
    if report.patient:
        common["subject"] = {"type": "Patient", "identifier": {"value": report.patient}}
    observations = [
        {"resourceType": "Observation", "id": f"result-{number}"} | common | result
        for number, result in enumerate(_results(report), 1)
    ]
    resource = {
        "resourceType": "DiagnosticReport",
        "id": screen.id,
        "meta": {"versionId": str(report.version)},
        "contained": observations,
        "identifier": [{"type": {"coding": [ACCESSION]}, "value": screen.case}],
        **common,
        "category": [{"coding": [HEMATOLOGY]}],
        "code": {"coding": [PANEL], "text": wording.TITLE},
        "issued": report.signed.isoformat(timespec="seconds"),
        "resultsInterpreter": [{"display": report.signed_by}],
        "result": [{"reference": f"#{observation['id']}"} for observation in observations],
    }
    lines = [*wording.warnings_of(report), report.conclusion, *wording.amendments_of(report)]
    if conclusion := "\n".join(filter(None, lines)):
        resource["conclusion"] = conclusion
    return json.dumps(resource, indent=2, ensure_ascii=False).encode()


def _status(report: Report) -> str:
    # "entered-in-error" is FHIR's one status for a report that was released and no longer stands.
    if report.superseded or report.needs_amendment:
        return "entered-in-error"
    return "amended" if report.version > 1 else "final"


def _results(report: Report) -> list[dict]:
    screen = report.screen
    method = [f"{name}: {text}" for name, text in wording.method_of(report).items()]
    total = _count("White cells counted", screen.differential.white_cells)
    notes = [{"text": text} for text in (*method, *wording.comments_of(report))]
    suggested = as_suggested(screen.cells) if screen.provenance.has_library else None
    shares = [_share(share, suggested) for share in screen.differential.classes]
    return [total | {"note": notes}, *shares]


def _share(share: ClassCount, suggested: Counter[str | None] | None) -> dict:
    counts = [_count("Cells, as signed", share.count)]
    if suggested is not None:
        name = "Cells, as the machine suggested before review"
        counts.append(_count(name, suggested[share.label]))
    if share.percent is None:
        value: dict = {"code": {"text": share.label}, "valueString": "seen, not counted"}
    else:
        unit = "%" if share.role == "white cell" else share.role
        quantity = {"value": round(share.percent, 1), "unit": unit, "system": UCUM, "code": "%"}
        value = {"code": {"text": f"{share.label}/100 leukocytes"}, "valueQuantity": quantity}
    return value | {"component": counts}


def _count(name: str, count: int) -> dict:
    return {"code": {"text": name}, "valueInteger": count}
