"""Turns a recording into timed pen samples, or into a signature."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from paraph.drivers.capture.collector import to_signature
from paraph.drivers.capture.samples import PenSample
from paraph.drivers.capture.timing import Timeline, rebuild_clock
from paraph.drivers.formats import read_signature
from paraph.drivers.protocols.reports import PenReport, Sampler
from paraph.drivers.recordings import files
from paraph.errors import InputError
from paraph.files import naming, read_bounded
from paraph.models.signature import Signature

AWAY_S = 1.0


@dataclass(frozen=True)
class Segment:
    """The samples between two absences of the pen. Each may have its own pen and sampling rate."""

    reports: list[PenReport]
    samples: list[PenSample]
    timeline: Timeline


def segments(recording: files.Recording, use_counters: bool = True) -> Iterator[Segment]:
    sampler = Sampler()
    reports, samples = [], []
    for report, arrival_mono in recording.reports():
        reports.append(report if use_counters else report._replace(ticks=None, sequence=None))
        samples.append(sampler.sample(reports[-1], arrival_mono))
    starts = [
        index
        for index, (before, after) in enumerate(pairwise(samples), 1)
        if not before.down and after.arrival_mono - before.arrival_mono > AWAY_S
    ]
    for start, stop in pairwise([0, *starts, len(samples)] if samples else []):
        yield Segment(reports[start:stop], samples[start:stop], rebuild_clock(samples[start:stop]))


def recorded_signature(recording: files.Recording) -> Signature:
    """Join all of a recording's ink, from first contact to last, into one signature."""
    parts = list(segments(recording))
    samples = [sample for segment in parts for sample in segment.samples]
    contacts = [index for index, sample in enumerate(samples) if sample.down]
    if not contacts:
        raise InputError("too_little_ink", "the recording holds no pen strokes")
    inked = slice(contacts[0], contacts[-1] + 1)
    t_mono = np.maximum.accumulate(np.concatenate([segment.timeline.t_mono for segment in parts]))
    longest = max(parts, key=lambda segment: len(segment.samples)).timeline
    timeline = Timeline(t_mono[inked], longest.period_s, longest.lost)
    return to_signature(samples[inked], timeline, recording.description.label)


def read_playable(path: Path, format: str | None = None) -> Signature:
    """Read a signature file or the ink of a recording, or raise InputError."""
    with naming(path):
        recorded = files.is_recording(read_bounded(path, files.MAX_RECORDING_BYTES))
    if not recorded:
        return read_signature(path, format)
    recording = files.read_recording(path)
    with naming(path):
        return recorded_signature(recording)
