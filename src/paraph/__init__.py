"""Handwritten signature verification for a point of sale.

    template = paraph.enrol(["1.csv", "2.csv", "3.csv", "4.csv", "5.csv"])
    paraph.verify(template, "today.csv").accepted

Every command imports this module, so each function imports what it needs when it is called.
"""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Literal

from paraph.errors import InputError, ParaphError
from paraph.models.policy import Engine, Policy, require_reference_count

if TYPE_CHECKING:
    from paraph.models.signature import Signature
    from paraph.models.strokes.stability import Stability
    from paraph.models.template import Template
    from paraph.models.verifier import Verdict

__all__ = [
    "Engine",
    "InputError",
    "ParaphError",
    "Policy",
    "Signature",
    "Stability",
    "Template",
    "Verdict",
    "enrol",
    "load_template",
    "read",
    "save_template",
    "stability",
    "verify",
    "write",
]

_Path = str | PathLike[str]


def read(path: _Path, format: str | None = None) -> Signature:
    """Read a signature file. Without `format`, the extension decides."""
    from paraph.drivers.formats import read_signature

    return read_signature(path, format)


def write(path: _Path, signature: Signature, format: str | None = None) -> None:
    """Write a signature as `csv`, `iso` or `signature-pad`, readable by its owner only."""
    from paraph.drivers.formats import write_signature

    write_signature(path, signature, format)


def enrol(
    references: Iterable[Signature | _Path], *, force: bool = False, format: str | None = None
) -> Template:
    """Learn one person's signature from 3 to 10 signatures, or files in `format`.

    Unless `force` is set, InputError names a reference that is too simple, a copy of another or
    unlike the others.
    """
    from paraph.files import naming
    from paraph.models.conditioning import condition
    from paraph.models.quality import check_sample, find_outlier
    from paraph.models.threads import one_blas_thread

    sources = _several(references)
    require_reference_count(len(sources))
    signatures = [_signature(source, format) for source in sources]
    names = [
        source if isinstance(source, str | PathLike) else f"reference {number}"
        for number, source in enumerate(sources, 1)
    ]
    with one_blas_thread():
        for index, signature in enumerate(signatures):
            with naming(names[index]):
                condition(signature)  # an unusable signature is refused even with `force`
                if not force:
                    check_sample(signature, signatures[:index])
        outlier = None if force else find_outlier(signatures)
    if outlier is not None:
        raise InputError("outlier", f"{names[outlier]}: it is unlike the others; sign again")

    from paraph.models import enrolment  # this import is slow, so the checks come first

    with one_blas_thread():
        return enrolment.enrol(signatures)


def save_template(path: _Path, template: Template) -> None:
    """Write a template in one step, readable by its owner only. It is not encrypted."""
    from paraph.drivers.formats.model_files import write_template

    write_template(path, template)


def load_template(path: _Path) -> Template:
    """Read a file from `save_template` or `paraph enrol`."""
    from paraph.drivers.formats.model_files import read_template

    return read_template(path)


def verify(
    template: Template,
    signature: Signature | _Path,
    *,
    engine: Engine | Literal["fused", "hmm"] = Engine.FUSED,
    policy: Policy | Literal["standard", "strict"] = Policy.STANDARD,
    cohort: _Path | None = None,
    calibration: _Path | None = None,
) -> Verdict:
    """Decide as the daemon does. `cohort` and `calibration` name files that replace the defaults.

    A rejection is returned as a verdict. InputError means that no decision was possible.
    """
    from paraph.drivers.formats.model_files import read_calibration, read_cohort
    from paraph.models.threads import one_blas_thread
    from paraph.models.verifier import Verifier

    verifier = Verifier(Engine(engine), read_cohort(cohort), read_calibration(calibration))
    questioned = _signature(signature)
    with one_blas_thread():
        return verifier.verify(template, questioned, Policy(policy))


def stability(signature: Signature | _Path, against: Iterable[Signature | _Path]) -> Stability:
    """How steadily each of a signature's strokes recurs in others (Pirlo et al. 2013)."""
    from paraph.models.strokes.extraction import extract_strokes
    from paraph.models.strokes.stability import measure_stability
    from paraph.models.threads import one_blas_thread

    signatures = [_signature(source) for source in [signature, *_several(against)]]
    with one_blas_thread():
        own, *others = (extract_strokes(each).peaks for each in signatures)
    return measure_stability(own, others)


def _signature(source: Signature | _Path, format: str | None = None) -> Signature:
    return read(source, format) if isinstance(source, str | PathLike) else source


def _several(sources: Iterable[Signature | _Path]) -> list[Signature | _Path]:
    """Treat a single path as one source, instead of iterating over its characters."""
    return [sources] if isinstance(sources, str | PathLike) else list(sources)


if not TYPE_CHECKING:  # hidden, so that a type checker still catches misspelt names

    def __getattr__(name):
        modules = {
            "Signature": "signature",
            "Stability": "strokes.stability",
            "Template": "template",
            "Verdict": "verifier",
        }
        if name not in modules:
            raise AttributeError(f"module 'paraph' has no attribute {name!r}")
        return getattr(import_module(f"paraph.models.{modules[name]}"), name)
