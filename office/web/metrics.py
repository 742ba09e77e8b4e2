"""What Prometheus reads. No label names a customer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from paraph.office.devices import Trust
from paraph.office.tables import customers, office
from paraph.office.web.backend import PageBackend
from paraph.office.web.boxes import statuses
from paraph.office.web.findings import KINDS, findings_among

PREFIX = "paraph_office_"


class OfficeCollector(Collector):
    def __init__(self, backend: PageBackend) -> None:
        self._config, self._db, self._service = backend.config, backend.database, backend.service

    def collect(self) -> Iterator[Metric]:
        service, handler, now_unix = self._service, self._service.handler, self._db.unix()
        with self._db.reading() as connection:
            silent_after_s = self._config.silent_after_s
            boxes = statuses(connection, silent_after_s=silent_after_s, now_unix=now_unix)
            found = findings_among(connection, boxes, now_unix=now_unix)
            enrolled = connection.scalar(select(func.count()).where(customers.c.version > 0))
            counts = connection.execute(select(office)).one()
        yield GaugeMetricFamily(
            f"{PREFIX}connected", "Whether the broker is connected", service.connected
        )
        yield GaugeMetricFamily(f"{PREFIX}customers", "Customers with a template", enrolled or 0)
        kinds = Counter(finding.kind for finding in found)
        yield _gauge("exceptions", "The exceptions that the page lists", "kind", kinds, KINDS)
        yield _gauge(
            "devices",
            "The keys that boxes have announced",
            "trust",
            Counter(box.device.trust for box in boxes),
            Trust,
        )
        events = {**handler.events, "dropped": service.events.dropped}
        questions = {**handler.questions, "dropped": service.questions.dropped}
        yield _counter("events", "Events received", "result", events)
        yield _counter("letters", "Questions from boxes", "result", questions)
        yield _counter("decisions", "Stored decision events", "outcome", dict(handler.decisions))
        shadow = {"accepted": counts.shadow_accepted, "rejected": counts.shadow_rejected}
        yield _counter("shadow_verdicts", "Stored verdicts from shadow mode", "verdict", shadow)

        labels = ["site", "device"]
        seen = GaugeMetricFamily(
            f"{PREFIX}till_seen_seconds", "The time of the latest heartbeat", labels=labels
        )
        able = GaugeMetricFamily(
            f"{PREFIX}till_available",
            "Whether that heartbeat is fresh and says that the box can verify",
            labels=labels,
        )
        for box in (box for box in boxes if box.device.trust is Trust.APPROVED):
            name = [box.device.site, box.device.device]
            seen.add_metric(name, box.device.seen_unix)
            able.add_metric(name, box.available)
        yield from (seen, able)


def _gauge(name: str, text: str, label: str, counts: Counter[str], keys: Iterable[str]) -> Metric:
    family = GaugeMetricFamily(PREFIX + name, text, labels=[label])
    for key in keys:
        family.add_metric([str(key)], counts[key])
    return family


def _counter(name: str, text: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(PREFIX + name, text, labels=[label])
    for key, count in counts.items():
        family.add_metric([str(key)], count)
    return family
