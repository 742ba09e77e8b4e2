"""The inbox, the log's limit, child processes and the host's readings."""

import logging
import queue

from paraph.daemon import status
from paraph.daemon.inbox import Inbox
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Malformed
from paraph.daemon.workers.jobs import JobError, TrainingJob, WorkerProcess
from paraph.logging import LOG_LINES_A_MINUTE, FloodFilter


def test_in_a_flood_news_goes_first_and_the_newest_requests_stay():
    inbox = Inbox()
    for number in range(10_000):
        inbox.post_request(Malformed("verify", str(number), Reason.INVALID, ""))
    inbox.post("news")
    assert inbox.take(0, requests=True) == "news"
    assert inbox.take(0, requests=False) is None
    waiting = list(iter(lambda: inbox.take(0, requests=True), None))
    assert waiting[-1].request_id == "9999"
    assert len(waiting) == 10_000 - inbox.dropped < 2000


def test_a_flood_of_lines_does_not_crowd_out_an_error():
    limit = FloodFilter()
    passed = sum(limit.filter(logging.makeLogRecord({"levelno": logging.INFO})) for _ in range(999))
    assert LOG_LINES_A_MINUTE <= passed <= 2 * LOG_LINES_A_MINUTE
    assert limit.filter(logging.makeLogRecord({"levelno": logging.ERROR}))


def test_a_worker_tells_a_bad_job_from_its_own_death():
    results = queue.SimpleQueue()
    WorkerProcess().submit(TrainingJob([b"not a signature"]), results.put)
    assert isinstance(results.get(timeout=90), JobError)
    doomed = WorkerProcess()
    doomed._process.kill()
    doomed.submit(TrainingJob([bytes(10**6)]), results.put)
    assert results.get(timeout=90) is None


def test_temperature_and_undervoltage_come_from_sysfs(tmp_path):
    assert (status.temperature_c(tmp_path), status.undervoltage(tmp_path)) == (None, None)
    for name, text in {
        "thermal/thermal_zone0/temp": "48312",
        "hwmon/hwmon0/name": "cpu_thermal",
        "hwmon/hwmon1/name": "rpi_volt",
        "hwmon/hwmon1/in0_lcrit_alarm": "1",
    }.items():
        (tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / name).write_text(f"{text}\n")
    assert (status.temperature_c(tmp_path), status.undervoltage(tmp_path)) == (48.312, 1)
