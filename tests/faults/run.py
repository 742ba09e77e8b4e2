"""One box's run: traffic, faults in a random order, and then the reckoning."""

import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from paraph.daemon.clock import Clock
from paraph.daemon.config import load_config
from paraph.daemon.store import Store
from paraph.daemon.store.keys import read_keys
from tests.faults.box import DISK_FAULTS, FaultyBox
from tests.faults.record import Record, admitted
from tests.faults.traffic import Traffic, enrol_customer
from tests.rig import wait_for

OTHER_FAULTS = ["broker restart", "broker outage", "clock jump", *DISK_FAULTS]
KILLS_A_ROUND = 25  # each of the other faults comes once in so many kills


class Run:
    def __init__(self, folder, seed):
        self.dealt = Counter()
        self._dice = random.Random(seed)
        self._key = enrol_customer(folder)
        self._box = FaultyBox(folder)
        self._traffic = Traffic(self._box, seed)
        self._start_s = 1.0

    def go(self, kills):
        faults = ["kill"] * kills + OTHER_FAULTS * -(-kills // KILLS_A_ROUND)
        self._dice.shuffle(faults)
        with self._box, ThreadPoolExecutor() as pool:
            tills = [pool.submit(self._traffic.sign), pool.submit(self._traffic.chatter)]
            try:
                for fault in faults:
                    self._deal(fault)
                wait_for(self._both_verdicts, "an acceptance and a rejection")
            finally:
                self._traffic.stopping.set()
                for till in tills:
                    till.result()
            return self._reckon()

    def _deal(self, fault):
        box, dice = self._box, self._dice
        if fault == "kill":
            self._kill()
            return
        self._choose_moment()
        self.dealt[fault] += 1
        if fault == "clock jump":
            days, since = dice.choice([-1, 1]) * dice.randint(2, 3650), box.client.mark()
            box.shift_clock(days)
            year_month = time.strftime("%Y-%m", time.gmtime(time.time() + days * 86_400))
            box.client.next_message(since, lambda _, body: year_month in body.get("time", ""))
        elif fault in DISK_FAULTS:
            since = box.client.mark()
            box.break_disk(fault, dice.choice([1, 0.3]))
            box.client.wait("status", since, reason="store_unavailable")
            time.sleep(dice.uniform(0, 1))
            if dice.random() < 0.5:
                self._end_daemon("kill on a failing disk")
                box.start_daemon()
            box.mend_disk()
            self._wait_for_commit()
        else:
            box.broker.kill()
            time.sleep(dice.uniform(2, 5) if fault == "broker outage" else 0)
            box.broker.start()
            self._wait_for_commit()

    def _kill(self):
        self._end_daemon(self._choose_moment())
        if self._dice.random() < 0.1:
            self._box.daemon.start()
            time.sleep(self._dice.uniform(0.6, 1) * self._start_s)
            self._end_daemon("kill while starting")
        self._start_s = self._box.start_daemon()

    def _choose_moment(self):
        """Chance alone would seldom hit the few milliseconds in which a decision is committed."""
        client = self._box.client
        if self._dice.random() < 0.3:
            client.wait("progress", client.mark(), step="sample_taken")
            time.sleep(self._dice.uniform(0, 0.05))
            return "kill while deciding"
        time.sleep(self._dice.uniform(0, 1))
        return "kill at random"

    def _end_daemon(self, why):
        daemon = self._box.daemon
        assert daemon.process.poll() is None, f"it died by itself: {daemon.log.read_text()[-3000:]}"
        daemon.kill()
        self.dealt[why] += 1

    def _wait_for_commit(self):
        self._box.client.wait("response/unlock", self._box.client.mark(), outcome="done")

    def _both_verdicts(self):
        outcomes = {body["outcome"] for body in self._box.client.bodies("response/verify")}
        return {"accepted", "rejected"} <= outcomes

    def _reckon(self):
        box, client, asked = self._box, self._box.client, self._traffic.asked
        assert box.daemon.stop() == 0
        box.start_daemon()  # so that nothing runs, and no answer comes from memory
        heard = [(topic, body) for topic, body, _ in client.heard]
        timeouts_mono = {
            body["request_id"]: message.timestamp
            for _, body, message in reversed(client.heard)
            if body.get("reason") == "timeout"
        }
        repeated = {
            request_id: client.ask(asked[request_id].op, **asked[request_id].fields)
            for request_id in admitted(heard)
        }
        stored = wait_for(self._settled_events, "every event to be measured and sent")
        return Record(self._key, asked, heard, timeouts_mono, repeated, stored)

    def _settled_events(self):
        config = load_config(self._box.daemon.config)
        with closing(Store(config, read_keys(config.state_dir), Clock())) as store:
            store.open_to_read()
            if store.signatures.next_to_measure() or store.events.sent_seq < store.events.last_seq:
                return None
            return [json.loads(event.encode()) for event in store.events.read(1, 10**9)]
