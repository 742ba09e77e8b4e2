"""`paraph decode`: a recording's pen samples as CSV."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer

from paraph.drivers.catalogue.profiles import PROFILES, check_model


def command(
    recording: Annotated[
        Path, typer.Argument(help="From `paraph record`, hid-recorder, usbhid-dump or evemu.")
    ],
    raw: Annotated[
        bool, typer.Option("--raw", help="Print t,x,y,pressure in the device's counts.")
    ] = False,
    pad: Annotated[
        str | None, typer.Option(metavar="MODEL", help=f"Decode as one of {', '.join(PROFILES)}.")
    ] = None,
    counters: Annotated[
        bool, typer.Option(help="Use the pad's own clock, or else the arrival times alone.")
    ] = True,
) -> None:
    """Print a recording's pen samples, one row a report, as a signature CSV."""
    from paraph.drivers.recordings.files import read_recording
    from paraph.drivers.recordings.playback import segments

    recorded = read_recording(recording, check_model(pad) if pad else None)
    parts = list(segments(recorded, counters))
    rows = [
        (t_mono, report, sample)
        for segment in parts
        for t_mono, report, sample in zip(
            segment.timeline.t_mono.tolist(), segment.reports, segment.samples, strict=True
        )
        if report.has_position
    ]
    columns: dict[str, list[float | None]] = {"t": [round(t - rows[0][0], 6) for t, _, _ in rows]}
    if raw:
        for name in ("x", "y", "pressure"):
            columns[name] = [getattr(report, name) or 0 for _, report, _ in rows]
    else:
        for field in ("x_mm", "y_mm", "pressure", "down", "azimuth_deg", "altitude_deg"):
            values = [getattr(sample, field) for _, _, sample in rows]
            if not values or any(value is not None for value in values):
                columns[field.partition("_")[0]] = [round(value or 0, 5) for value in values]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))

    if not rows:
        print(
            f"paraph: {recording} holds no pen report of the model {recorded.description.model}; "
            f"{recorded.why_no_reports()}",
            file=sys.stderr,
        )
    elif lost := sum(int(segment.timeline.lost.sum()) for segment in parts):
        print(f"paraph: {lost} samples of ink are missing from {recording}", file=sys.stderr)
