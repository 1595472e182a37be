"""Prometheus instruments. What is counted per model is read from the statuses at each scrape, and costs no reply."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from loftline import wire

# From a step's reply to a slow disk's commit.
BUCKET_SECONDS = (2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)

_registry = CollectorRegistry()
ProcessCollector(registry=_registry)


def _histogram(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(f"loftline_{name}_seconds", meaning, labels, registry=_registry, buckets=BUCKET_SECONDS)


REFUSALS = Counter("loftline_refusals", "Requests and frames refused", ["status"], registry=_registry)
WORKER_FAILURES = Counter("loftline_worker_failures", "Learners that failed", registry=_registry)
STREAMS = Gauge("loftline_streams", "Open websocket streams", registry=_registry)
LATENCY = _histogram("latency", "Time in the server: every REST request, and one frame in 16", "transport")
MODEL_AGE = _histogram("model_age", "From the arrival of a batch's oldest sample to its published version")
PASS_TIME = _histogram("pass", "One call of the learner, with its smoothing passes and publishing")
COMMIT_TIME = _histogram("commit", "One commit of the sample log")

_PER_MODEL: tuple[tuple[type[CounterMetricFamily | GaugeMetricFamily], str, str, Callable[[wire.Status], float]], ...]
_PER_MODEL = (
    (CounterMetricFamily, "samples", "Rows accepted", lambda status: status.samples),
    (CounterMetricFamily, "events", "Changes detected", lambda status: status.events),
    (GaugeMetricFamily, "queue_depth", "Rows not yet learnt", lambda status: status.samples - status.learnt),
    (GaugeMetricFamily, "unstored", "Rows not yet on disk", lambda status: status.samples - status.stored),
    (GaugeMetricFamily, "version", "The published version", lambda status: status.version),
    (GaugeMetricFamily, "effort", "The share of the replay that is done", lambda status: status.effort),
    (GaugeMetricFamily, "faulty", "1 while the model refuses samples", lambda status: status.fault is not None),
)


class _Models(Collector):
    def __init__(self, listing: wire.Listing) -> None:
        self._listing = listing

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("loftline_models", "Models loaded", len(self._listing.models))
        yield GaugeMetricFamily("loftline_damaged_models", "Models that could not load", len(self._listing.damaged))
        for kind, name, meaning, read in _PER_MODEL:
            family = kind(f"loftline_{name}", meaning, labels=["model"])
            for status in self._listing.models:
                family.add_metric([status.name], read(status))
            yield family


def exposition(listing: wire.Listing) -> bytes:
    return generate_latest(_registry) + generate_latest(_Models(listing))
