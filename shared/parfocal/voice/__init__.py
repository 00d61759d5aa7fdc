"""Spoken commands and spoken feedback, both offline."""

import os

# Before ONNX Runtime is imported, or it keeps a device id and reports its use to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
