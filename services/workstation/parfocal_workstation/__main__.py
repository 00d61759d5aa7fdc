"""Prints the OpenAPI description, from which the page's types are made."""

import json

from parfocal_workstation.app import describe_app

print(json.dumps(describe_app().openapi()))
