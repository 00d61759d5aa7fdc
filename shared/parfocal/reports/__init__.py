"""A signed report as a page, a spreadsheet and FHIR."""
