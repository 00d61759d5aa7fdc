"""Metrics for Prometheus, and a health check, on a port of their own."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from parfocal.contracts.cases import RECORDS
from parfocal.contracts.operations import GetOverview, GetRecordsStatus, Overview
from parfocal.errors import Unavailable
from parfocal.runtime.meter import Kind, Meter, Outcome
from parfocal.runtime.node import Node

BUCKETS_S = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)


def metrics_of(meter: Meter, services: Iterable[str]) -> prometheus.CollectorRegistry:
    """Make a registry of this process's metrics, which the meter keeps up to date."""
    registry = prometheus.CollectorRegistry()
    prometheus.ProcessCollector(registry=registry)
    labels = ["service", "kind", "type"]
    counts = prometheus.Counter(
        "parfocal_messages", "Messages handled.", [*labels, "outcome"], registry=registry
    )
    times = prometheus.Histogram(
        "parfocal_message_seconds",
        "Time to handle one.",
        labels,
        buckets=BUCKETS_S,
        registry=registry,
    )
    running = prometheus.Gauge(
        "parfocal_service_info", "What runs here.", ["service", "version"], registry=registry
    )
    for service in services:
        running.labels(service, version("parfocal")).set(1)

    def observe(service: str, kind: Kind, type_: str, seconds: float, outcome: Outcome) -> None:
        for each in ("ok", "refused", "failed"):  # from zero, so that a first failure is a rise
            counts.labels(service, kind, type_, each).inc(each == outcome)
        times.labels(service, kind, type_).observe(seconds)

    meter.listeners.append(observe)
    return registry


class Site(Collector):
    """The whole installation's state. One process exports it."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def collect(self) -> Iterator[GaugeMetricFamily]:
        node = self._node
        up = {
            "store": _works(node.store.usage),
            "broker": _works(lambda: node.bus.backlog(RECORDS)),
        }
        # Only case-records reaches the database, and it has an alert of its own.
        if all(up.values()) and node.bus.backlog(RECORDS).workers:
            up["database"] = _works(lambda: node.ask(GetRecordsStatus()))
        yield _gauge("server_up", "Whether it answers.", "server", up)
        try:
            state: Overview = node.ask(GetOverview())
        except Unavailable:
            return
        for name, field, meaning in (
            ("workers", "workers", "Processes that serve it."),
            ("queue_depth", "depth", "Steps that wait or are in hand."),
            ("queue_age_seconds", "age_s", "Age of the oldest unfinished job."),
        ):
            yield _gauge(
                name, meaning, "service", {q.service: getattr(q, field) for q in state.queues}
            )
        for field, meaning in (("used_bytes", "In use."), ("limit_bytes", "All that there is.")):
            sizes = {one.place: getattr(one, field) for one in state.storage}
            yield _gauge(f"storage_{field}", meaning, "place", sizes)
        heard = {microscope.name: microscope.up for microscope in state.microscopes}
        yield _gauge("microscope_up", "Whether its gateway is heard.", "microscope", heard)
        backup = state.last_backup.timestamp() if state.last_backup else 0
        for name, meaning, value in (
            ("dead_letters", "Waiting to be retried or dropped.", state.dead_letters),
            ("paused_steps", "Of imports that wait for room in the store.", state.paused_steps),
            ("last_backup_timestamp_seconds", "0 if there has been none.", backup),
        ):
            yield GaugeMetricFamily(f"parfocal_{name}", meaning, value)


def serve_metrics(
    registry: prometheus.CollectorRegistry, ready: threading.Event, host: str, port: int
) -> None:
    """Serve /metrics and /healthz on a background thread."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path == "/metrics":
                status, body = 200, prometheus.generate_latest(registry)
            elif self.path == "/healthz":
                status, body = (200, b"ready\n") if ready.is_set() else (503, b"starting\n")
            else:
                status, body = 404, b""
            with suppress(ConnectionError):  # the scraper has stopped waiting
                self.send_response(status)
                self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise Unavailable(f"cannot listen on {host}:{port}: {error.strerror}") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()


def _works(probe: Callable[[], object]) -> bool:
    try:
        probe()
    except Unavailable:
        return False
    return True


def _gauge(name: str, meaning: str, label: str, values: dict) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"parfocal_{name}", meaning, labels=[label])
    for key, value in values.items():
        if value is not None:
            gauge.add_metric([key], float(value))
    return gauge
