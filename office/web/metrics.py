"""What Prometheus reads. No label names a customer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from paraph.daemon.wire.health import DeviceState
from paraph.office import devices
from paraph.office.config import OfficeConfig
from paraph.office.database import OfficeDatabase
from paraph.office.devices import Trust
from paraph.office.service import OfficeService
from paraph.office.tables import customers
from paraph.office.web.findings import KINDS, findings

PREFIX = "paraph_office_"


class OfficeCollector(Collector):
    def __init__(
        self, config: OfficeConfig, database: OfficeDatabase, service: OfficeService
    ) -> None:
        self._config, self._db, self._service = config, database, service

    def collect(self) -> Iterator[Metric]:
        service, handler = self._service, self._service.handler
        with self._db.reading() as connection:
            found = findings(connection, self._config.silent_after_s, self._db.unix())
            boxes = devices.listing(connection)
            enrolled = connection.scalar(select(func.count()).where(customers.c.version > 0))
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
            Counter(box.trust for box in boxes),
            Trust,
        )
        events = {**handler.events, "dropped": service.events.dropped}
        questions = {**handler.questions, "dropped": service.questions.dropped}
        yield _counter("events", "Events received", "result", events)
        yield _counter("letters", "Questions from boxes", "result", questions)
        yield _counter("decisions", "Stored decision events", "outcome", dict(handler.decisions))

        labels = ["site", "device"]
        seen = GaugeMetricFamily(
            f"{PREFIX}till_seen_seconds", "The time of the latest heartbeat", labels=labels
        )
        able = GaugeMetricFamily(
            f"{PREFIX}till_available",
            "Whether the box could verify at that heartbeat",
            labels=labels,
        )
        for box in (box for box in boxes if box.trust is Trust.APPROVED):
            seen.add_metric([box.site, box.device], box.seen_unix)
            in_service = box.state in (DeviceState.READY, DeviceState.BUSY)
            able.add_metric([box.site, box.device], in_service)
        yield from (seen, able)


def _gauge(name: str, text: str, label: str, counts: Counter[str], keys: Iterable[str]) -> Metric:
    family = GaugeMetricFamily(PREFIX + name, text, labels=[label])
    for key in keys:
        family.add_metric([str(key)], counts[key])
    return family


def _counter(name: str, text: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(PREFIX + name, f"{text} since the start", labels=[label])
    for key, count in counts.items():
        family.add_metric([str(key)], count)
    return family
