"""A pen that the kernel drives, through python-evdev. Each chunk is one frame of events."""

import fcntl
import select
import struct
import time
from contextlib import suppress

import evdev

from paraph.drivers.protocols import input_events as events
from paraph.drivers.transports import Chunk

EVIOCSCLOCKID = 0x400445A0
MAX_READS = 64  # each read takes 64 events, so this empties the kernel's queue


class EventNode:
    def __init__(self, path: str) -> None:
        self._device = evdev.InputDevice(path)
        self._fuzz: dict[int, int] = {}
        try:
            self._device.grab()  # keeps the pen from also moving a desktop's pointer
            fcntl.ioctl(self._device.fd, EVIOCSCLOCKID, struct.pack("i", time.CLOCK_MONOTONIC))
            present = self._device.capabilities(absinfo=False).get(events.EV_ABS, [])
            infos = {
                axis: self._device.absinfo(axis[1]) for axis in events.AXES if axis[1] in present
            }
            self._axes = list(infos)
            self.scale = events.scale_of(
                {axis: events.Axis(one.min, one.max, one.resolution) for axis, one in infos.items()}
            )
            # The kernel's noise filter would hold back and bend slow strokes.
            for (_, code), info in infos.items():
                self._fuzz[code] = info.fuzz
                self._device.set_absinfo(code, fuzz=0)
            self._pending = self._resynchronise()
        except Exception:
            self.close()
            raise
        self._frame = b""

    def read(self, timeout_s: float) -> list[Chunk]:
        chunks, self._pending = self._pending, []
        if chunks or not select.select([self._device], [], [], timeout_s)[0]:
            return chunks
        for event in self._queued():
            self._frame += events.EVENT.pack(event.type, event.code, event.value)
            if (event.type, event.code) == events.SYN_DROPPED:
                self._frame = b""
                overflow = Chunk(event.timestamp(), events.pack({events.SYN_DROPPED: 0}))
                return [*chunks, overflow, *self._resynchronise()]
            if (event.type, event.code) == events.SYN_REPORT:
                chunks.append(Chunk(event.timestamp(), self._frame))
                self._frame = b""
        return chunks

    def _queued(self) -> list[evdev.InputEvent]:
        queued: list[evdev.InputEvent] = []
        with suppress(BlockingIOError):
            for _ in range(MAX_READS):
                queued.extend(self._device.read())
        return queued

    def _resynchronise(self) -> list[Chunk]:
        """Drop the queued events, and return the pen's whole current state as one frame."""
        self._queued()
        pressed = self._device.active_keys()
        state = {axis: self._device.absinfo(axis[1]).value for axis in self._axes}
        state |= {key: key[1] in pressed for key in [events.BTN_TOUCH, *events.PEN_TOOLS]}
        return [Chunk(time.monotonic(), events.pack(state))]

    def close(self) -> None:
        with suppress(OSError):
            for code, fuzz in self._fuzz.items():
                self._device.set_absinfo(code, fuzz=fuzz)
        self._device.close()
