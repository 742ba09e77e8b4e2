"""What does not change the writer does not change the verdict, in a trial or in a reference."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from paraph.evaluation.manifest import by_writer, read_manifest
from paraph.models.enrolment import enrol
from paraph.models.ink import ink_of, steadied
from paraph.models.quality import check_sample, find_outlier
from paraph.simulator import mishaps
from paraph.simulator.pad_changes import at_rate, coarser
from tests.models.marks import drawn


def in_the_corner(signature, *places):
    """Report these samples in contact at the pad's origin."""
    x_mm, y_mm = signature.x_mm.copy(), signature.y_mm.copy()
    false = np.flatnonzero(signature.down)[list(places)]
    x_mm[false], y_mm[false] = -40, -30
    return replace(signature, x_mm=x_mm, y_mm=y_mm)


def with_silent_rest(signature):
    """A browser reports nothing while the pen rests."""
    return replace(signature, t_s=signature.t_s + 1.5 * (signature.t_s > 0.4))


MISHAPS = {
    **{f"turned by {deg}": partial(mishaps.turned, angle_deg=deg) for deg in (25, 100, 180)},
    "a rest before": partial(mishaps.with_rest, share=0),
    "a rest within": mishaps.with_rest,
    "a rest after": partial(mishaps.with_rest, share=1),
    "a silent rest": with_silent_rest,
    "long lifts": partial(mishaps.with_lifts_of, lift_s=4),
    "lifts of no time": partial(mishaps.with_lifts_of, lift_s=0),
    "false positions": mishaps.with_false_positions,
    "two reports in the corner": lambda own: in_the_corner(own, 60, 61),
    "false ends": lambda own: in_the_corner(own, 0, -1),
    "stale landings": mishaps.with_stale_landings,
}


@pytest.mark.parametrize("mishap", MISHAPS.values(), ids=MISHAPS)
def test_a_mishap_hardly_moves_the_score(verifier, template, signer, mishap):
    for signature in signer.sign(5), signer.forge(0):
        before, after = (verifier.verify(template, own) for own in (signature, mishap(signature)))
        assert after.accepted == before.accepted
        assert after.score == pytest.approx(before.score, abs=2)


def test_references_may_have_a_mishap_each(verifier, template, references, signer):
    names = "turned by 100", "a rest before", "long lifts", "false positions", "stale landings"
    spoilt = [MISHAPS[name](own) for name, own in zip(names, references, strict=True)]
    for count, reference in enumerate(spoilt):
        check_sample(reference, spoilt[:count])
    assert find_outlier(spoilt) is None
    for signature in signer.sign(5), signer.forge(0):
        before, after = (verifier.verify(own, signature) for own in (template, enrol(spoilt)))
        assert after.score == pytest.approx(before.score, abs=1.5)


@pytest.mark.parametrize("places", [(50,), (50, 51), (50, 51, 52, 53, 54), (0, 1), (-1,), (30, 90)])
def test_only_the_false_positions_are_dropped(places):
    whole = drawn(lambda t_s: 20 * t_s + 8 * np.exp(6j * np.pi * t_s))
    ink = ink_of(in_the_corner(whole, *places))
    assert ink.t_s == pytest.approx(np.delete(whole.t_s, places))
    assert not ink.lifted.any()


def test_a_jump_between_two_pieces_of_writing_is_a_lift():
    ink = ink_of(drawn(lambda t_s: 8 * np.exp(6j * np.pi * t_s) + 30 * (t_s > 1)))
    assert (len(ink.t_s), np.flatnonzero(ink.lifted).tolist()) == (201, [100])


@pytest.mark.parametrize("rate_hz", [40, 100, 400])
def test_sound_ink_is_kept_whole(signer, rate_hz):
    signature = coarser(at_rate(signer.sign(0), rate_hz), 2000)
    assert len(ink_of(signature).t_s) == signature.down.sum()


def test_a_flourish_after_small_letters_is_kept_on_a_slow_pad():
    def path_mm(t_s):
        return 5 * t_s + np.exp(8j * np.pi * t_s) + 15 * np.cos(10 * np.pi * t_s.clip(1.6))

    signature = at_rate(drawn(path_mm), 50)
    assert len(ink_of(signature).t_s) == signature.down.sum()


def test_false_positions_in_a_cluster_are_dropped():
    whole = drawn(lambda t_s: 20 * t_s + 8 * np.exp(6j * np.pi * t_s))
    false = [1, 2, 3, 5, 6]
    x_mm = whole.x_mm.copy()
    x_mm[false] = 150, -90, 200, -120, 90
    assert not np.isin(ink_of(replace(whole, x_mm=x_mm)).position_mm.real, x_mm[false]).any()


def test_a_landing_off_the_line_leaves_no_mark():
    def two_strokes(landing_mm):
        whole = drawn(lambda t_s: 20 * t_s + 8 * np.exp(6j * np.pi * t_s))
        whole.down[90:100] = False
        whole.x_mm[100] += landing_mm
        return steadied(ink_of(whole)).position_mm

    assert two_strokes(3) == pytest.approx(two_strokes(-3))


@pytest.mark.parametrize("angle_deg", [60, 90, 240])
def test_turned_references_do_not_help_a_forger(verifier, data, angle_deg):
    gains = []
    for writer in by_writer(read_manifest(data / "mcyt" / "manifest.csv"))[:8]:
        upright = [entry.read() for entry in writer.genuine[:3]]
        templates = enrol(upright), enrol([mishaps.turned(own, angle_deg) for own in upright])
        before, after = (verifier.verify(own, writer.forgeries[0].read()) for own in templates)
        gains.append(after.score - before.score)
    assert np.mean(gains) < 0.5
