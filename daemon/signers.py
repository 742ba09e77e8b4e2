"""Compares a signature with all the signers of one customer."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from paraph.daemon.wire.signers import StoredSigner, decode_signers, percent_per_signer
from paraph.models.completeness import UsualInk
from paraph.models.replay import Fingerprint
from paraph.models.signature import Signature
from paraph.models.template import decode_signature, decode_template
from paraph.models.verifier import Verdict, Verifier


class SignerTemplates:
    """The signers who have a template. Nobody says which of them is at the pad."""

    def __init__(self, stored: bytes) -> None:
        self.templates = {
            name: decode_template(signer.template)
            for name, signer in decode_signers(stored).items()
            if signer.template
        }
        self._usual = {name: UsualInk.of(own.references) for name, own in self.templates.items()}

    def is_plainly_whole(self, signature: Signature) -> bool:
        return all(usual.is_plainly_whole(signature) for usual in self._usual.values())

    def is_short(self, signature: Signature) -> bool:
        return all(usual.is_short(signature) for usual in self._usual.values())

    def is_part(self, signature: Signature) -> bool:
        return all(usual.is_part(signature) for usual in self._usual.values())

    def has_stretch_like(self, signature: Signature) -> bool:
        return any(usual.has_stretch_like(signature) for usual in self._usual.values())

    def verify(
        self,
        verifier: Verifier,
        signature: Signature,
        false_accept_percent: float,
        recent: Sequence[Fingerprint] = (),
    ) -> tuple[str, Verdict]:
        """Give the signer whose threshold the signature passes by most, or misses by least."""
        percent = percent_per_signer(false_accept_percent, len(self.templates))
        verdicts: dict[str, Verdict] = {}
        for name in self._candidates(signature):
            verdict = verifier.verify(
                self.templates[name], signature, recent=() if verdicts else recent
            )
            fit = verifier.calibration.fit_for(
                verifier.engine, verifier.cohort.version, verdict.channels
            )
            verdicts[name] = replace(verdict, threshold=fit.threshold_at(percent))
        best = max(verdicts, key=lambda name: verdicts[name].score - verdicts[name].threshold)
        replayed = any(verdict.replayed for verdict in verdicts.values())
        return best, replace(verdicts[best], replayed=replayed)

    def _candidates(self, signature: Signature) -> Collection[str]:
        """Ink that is enough for one signer must not pass as a part of another's signature."""
        if len(self._usual) == 1:
            return self._usual
        whole = [name for name, usual in self._usual.items() if not usual.is_part(signature)]
        return whole or self._usual


def references_of(signer: StoredSigner) -> tuple[Signature, ...]:
    if signer.template:
        return decode_template(signer.template).references
    return tuple(map(decode_signature, signer.pending))


def all_references(stored: bytes) -> list[tuple[str, Signature]]:
    """Give every reference in a customer's template, with its signer."""
    signers = decode_signers(stored).items()
    return [(name, reference) for name, signer in signers for reference in references_of(signer)]
