"""Writes a checked sale as one page that loads nothing else."""

import base64
from collections.abc import Sequence
from datetime import datetime
from html import escape
from importlib.resources import files
from string import Template

import numpy as np

from paraph.daemon.maintenance.dispute import CheckedSale
from paraph.daemon.wire.answers import Claims, Outcome
from paraph.drivers.formats.picture import encode_svg, fit
from paraph.models.conditioning import condition
from paraph.models.signature import Bools, Complexes, Floats, Signature

SHADES = ("#f2b134", "#e0701f", "#b8304f", "#66197a", "#14103a")  # They print from light to dark.
OUTCOMES = {
    Outcome.ACCEPTED: "The box compared the signature with the enrolled ones, and accepted it.",
    Outcome.REJECTED: "The box compared the signature with the enrolled ones, and rejected it.",
    Outcome.NO_DECISION: "The box took the signature, but gave the till no decision.",
    Outcome.FAILED: "The box took the signature, but the request then failed.",
    Outcome.DONE: "The box only took the signature. It did not compare it with anyone's.",
}


def render(sale: CheckedSale, references: Sequence[Signature] = ()) -> str:
    claims, signature = sale.claims, sale.signature
    shown = "The pad showed this text." if claims.prompt_shown else "The pad did not show it."
    time = datetime.fromisoformat(claims.time or "")
    strokes = len(signature.strokes())
    texts = {
        "transaction": claims.transaction or "None: this was an enrolment",
        "customer": (claims.customer or "None was named")
        + (f", signer {claims.signer}" if claims.signer else ""),
        "box": f"Box {claims.device} at site {claims.site}",
        "time": f"{time.day} {time:%B %Y, %H:%M:%S} UTC, by the box's clock",
        "outcome": _outcome(claims),
        "prompt": claims.prompt or "The till sent no text.",
        "shown": f"The till sent this to the box. {shown}" if claims.prompt else "",
        "document": claims.document or "The till named no document.",
        "request_id": claims.request_id,
        "key_id": sale.key_id,
        "summary": f"It took {signature.duration_s:.1f} seconds, in {strokes} "
        f"stroke{'s' * (strokes > 1)}, with {signature.ink_mm:.0f} mm of ink. "
        f"The pad's model was “{signature.pad}”.",
    }
    markup = {"figures": _figures(sale), "references": _references(references)}
    page = (files(__package__) / "templates" / "report.html").read_text("utf-8")
    return Template(page).substitute({k: escape(str(v)) for k, v in texts.items()} | markup)


def _outcome(claims: Claims) -> str:
    if claims.op.spec.trains and claims.outcome is Outcome.DONE:
        return "The box took several signatures, and kept this last one too as a reference."
    code = f" The box's code for the reason is “{claims.reason}”." if claims.reason else ""
    return OUTCOMES[claims.outcome] + code


def _figures(sale: CheckedSale) -> str:
    signature, trace = sale.signature, condition(sale.signature)
    speed_mm_s = np.abs(np.gradient(trace.position_mm)) * trace.rate_hz
    recorded = encode_svg(signature).decode()
    if sale.png:
        encoded = base64.b64encode(sale.png).decode()
        recorded = f'<img alt="The signature" src="data:image/png;base64,{encoded}">'
    figures = [
        (recorded, "As the till received it." if sale.png else "As it was written."),
        (
            _shaded(trace.position_mm, trace.down, speed_mm_s),
            f"Speed: darker is faster, up to {speed_mm_s[trace.down].max():.0f} mm a second. "
            "The numbers give the order of the strokes.",
        ),
    ]
    if signature.pressure is None:
        figures.append(("", "This pad does not measure pressure."))
    elif not np.ptp(signature.pressure[signature.down]):
        figures.append(("", "The pressure did not vary, so the pen probably measures none."))
    else:
        position_mm = signature.x_mm + 1j * signature.y_mm
        pressed = _shaded(position_mm, signature.down, signature.pressure)
        figures.append((pressed, "Pressure: darker is harder."))
    return "".join(_figure(*each) for each in figures)


def _references(references: Sequence[Signature]) -> str:
    if not references:
        return ""
    figures = (
        _figure(encode_svg(each).decode(), f"Reference {number}: {each.duration_s:.1f} seconds.")
        for number, each in enumerate(references, 1)
    )
    return (
        "<section><h2>The enrolled signatures</h2><p>These references were given separately. "
        "The checks do not cover them, and the box may have had others at the time.</p>"
        f'<div class="figures">{"".join(figures)}</div></section>'
    )


def _shaded(position_mm: Complexes, down: Bools, values: Floats) -> str:
    """Draw each step of the pen in the shade of its value, and number the strokes."""
    contact = np.flatnonzero(down)
    points, (width, height) = fit(position_mm[contact])
    edges = np.linspace(values[contact].min(), values[contact].max(), len(SHADES) + 1)[1:-1]
    shades, joined = np.digitize(values[contact], edges), np.diff(contact) == 1
    texts = [f"{point.real:.1f},{point.imag:.1f}" for point in points]
    paths = (
        f'<path stroke="{colour}" d="'
        + "".join(
            f"M{texts[i]}L{texts[i + 1]}" for i in np.flatnonzero(joined & (shades[:-1] == shade))
        )
        + '"/>'
        for shade, colour in enumerate(SHADES)
    )
    starts = points[np.append(True, ~joined)]
    numbers = (
        f'<text x="{start.real - 4:.0f}" y="{start.imag - 3:.0f}">{number}</text>'
        for number, start in enumerate(starts, 1)
    )
    box = f'viewBox="0 0 {width} {height}" width="{width}"'
    return f'<svg class="shaded" {box}>{"".join(paths)}{"".join(numbers)}</svg>'


def _figure(content: str, caption: str) -> str:
    return f"<figure>{content}<figcaption>{escape(caption)}</figcaption></figure>"
