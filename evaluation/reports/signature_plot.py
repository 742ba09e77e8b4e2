"""Signatures as a picture: ink, lognormal strokes and time functions. Needs the `plot` extra."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from paraph.evaluation.stability import ExtractedFile
from paraph.models.conditioning import condition
from paraph.models.hmm.time_functions import function_mask, paper_functions
from paraph.models.signature import MAX_DURATION_S, Floats, Indices
from paraph.models.strokes.extraction import Extraction
from paraph.models.strokes.fit import rebuild_velocity
from paraph.models.strokes.stability import Stability

# Readable without colour vision. The yellow end is cut off, as it is faint on white paper.
STABILITY_COLOURS = ListedColormap(colormaps["plasma"](np.linspace(0.85, 0.0, 256)))
UNCOMPARED_COLOUR = (0.3, 0.4, 0.5, 1.0)
FUNCTION_NAMES = ("x", "y", "pressure", "azimuth", "altitude", "tangent", "speed", "log radius")
WIDTH_IN, ROW_IN = 15.0, 3.0


def draw_signatures(
    files: Sequence[ExtractedFile], stabilities: Sequence[Stability | None], picture_format: str
) -> bytes:
    """Draw one row per signature, and return the picture file's bytes."""
    height_in = ROW_IN * len(files) + 0.7
    figure = Figure(figsize=(WIDTH_IN, height_in))
    # The margins are fixed, because a layout engine would take longer than the drawing.
    rows = figure.subplots(
        len(files),
        3,
        squeeze=False,
        width_ratios=(4, 6, 4),
        gridspec_kw={
            "left": 0.05,
            "right": 0.99,
            "wspace": 0.24,
            "hspace": 0.42,
            "top": 1 - 0.35 / height_in,
            "bottom": 1.1 / height_in,
        },
    )
    for (ink, speed, functions), file, stability in zip(rows, files, stabilities, strict=True):
        colours = np.tile(UNCOMPARED_COLOUR, (len(file.extraction.strokes), 1))
        caption = f"{len(colours)} strokes, SNR {file.extraction.snr_db:.1f} dB"
        if stability:
            colours = STABILITY_COLOURS(np.array(stability.local))
            caption += f", global stability {stability.overall:.2f}"
        name = file.path if len(file.path) <= 44 else f"…{file.path[-43:]}"
        ink.set_title(name, parse_math=False)
        speed.set_title(caption)
        _draw_ink(ink, file, colours)
        _draw_speed(speed, file.extraction, colours)
        _draw_functions(functions, file)
    if any(stabilities):
        key = figure.add_axes((0.13, 0.3 / height_in, 0.17, 0.12 / height_in))
        scale = ScalarMappable(Normalize(0, 1), STABILITY_COLOURS)
        figure.colorbar(scale, key, orientation="horizontal")
        key.text(-0.04, 0.4, "Local stability", transform=key.transAxes, ha="right", va="center")
    picture = io.BytesIO()
    figure.savefig(picture, format=picture_format, dpi=100)
    return picture.getvalue()


def _draw_ink(axes: Axes, file: ExtractedFile, colours: Floats) -> None:
    """Each piece of the line takes the colour of the stroke that moves the pen most there."""
    extraction = file.extraction
    points = np.column_stack([extraction.position_mm.real, extraction.position_mm.imag])
    pieces = np.stack([points[:-1], points[1:]], axis=1)
    inked = extraction.down[:-1] & extraction.down[1:]
    inked_colours = colours[_leading_strokes(extraction)[:-1][inked]]
    axes.add_collection(LineCollection(list(pieces[~inked]), colors="0.85", linewidths=0.8))
    axes.add_collection(
        LineCollection(list(pieces[inked]), colors=inked_colours, linewidths=2, capstyle="round")
    )
    axes.plot(*points[0], "o", color="black", fillstyle="none")
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xlabel="x (mm)", ylabel="y (mm)")


def _draw_speed(axes: Axes, extraction: Extraction, colours: Floats) -> None:
    t_s, strokes = extraction.t_s, extraction.strokes
    bump_s, bump_mm_s = _bumps(extraction)
    outlines = list(np.stack([bump_s, bump_mm_s], axis=2))
    fills = colours * (1, 1, 1, 0.3)
    axes.add_collection(PolyCollection(outlines, facecolors=fills, edgecolors=colours, lw=0.8))
    axes.plot(t_s, np.abs(extraction.velocity_mm_s), color="0.7", lw=2.5, label="measured")
    rebuilt_mm_s = np.abs(rebuild_velocity(strokes, t_s))
    axes.plot(t_s, rebuilt_mm_s, color="black", lw=0.8, label="sum of the strokes")
    axes.set(xlim=(0, t_s[-1]), ylim=(0, 1.2 * max(bump_mm_s.max(), rebuilt_mm_s.max())))
    axes.fill_between(
        t_s,
        1,
        where=~extraction.down,
        transform=axes.get_xaxis_transform(),
        color="0.94",
        zorder=0,
        label="pen lifted",
    )
    axes.set(xlabel="Time (s)", ylabel="Speed (mm/s)")
    axes.legend(loc="upper center", ncols=3, frameon=False, fontsize="small")


def _draw_functions(axes: Axes, file: ExtractedFile) -> None:
    """Draw the HMM's eight functions. Lifts keep their full length to match the speed plot."""
    trace = condition(file.signature, max_lift_s=MAX_DURATION_S)
    present = np.flatnonzero(function_mask(frozenset(trace.channels))[: len(FUNCTION_NAMES)])
    functions = paper_functions(trace)[:, present]
    levels = -np.arange(len(present))
    t_s = np.arange(len(functions)) / trace.rate_hz
    reach = np.maximum(np.abs(functions).max(axis=0), 1)
    axes.plot(t_s, levels + 0.5 * functions / reach, lw=0.9, color=UNCOMPARED_COLOUR)
    axes.set_yticks(levels, [FUNCTION_NAMES[column] for column in present])
    axes.set(xlim=(0, t_s[-1]), xlabel="Time (s)", title="Time functions")


def _bumps(extraction: Extraction) -> tuple[Floats, Floats]:
    """Return the times and speeds along each stroke, each of shape (strokes, points)."""
    strokes = extraction.strokes
    t_s = np.column_stack([strokes.time_at(deviate) for deviate in np.linspace(-3.8, 3.2, 50)])
    return t_s, np.abs(strokes.motion(t_s).velocity_mm_s)


def _leading_strokes(extraction: Extraction) -> Indices:
    leader, fastest = np.zeros(len(extraction.t_s), int), np.zeros(len(extraction.t_s))
    for stroke, (t_s, speed) in enumerate(zip(*_bumps(extraction), strict=True)):
        own = np.interp(extraction.t_s, t_s, speed, left=0, right=0)
        leader[own > fastest] = stroke
        fastest = np.maximum(fastest, own)
    return leader
