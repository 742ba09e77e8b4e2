import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.stats import lognorm

from paraph.models.strokes.lognormal import Strokes

T_S = np.arange(0, 2, 1e-4)
# D, t0, μ, σ, θs, θe: a straight stroke, a gentle arc and a loop.
STROKES = Strokes(
    *np.array(
        [
            (10, 0.0, -1.6, 0.2, 0.5, 0.5),
            (25, 0.1, -1.2, 0.3, 2.0, 1.0),
            (8, 0.6, -2.0, 0.15, -1.0, 4.0),
        ]
    ).T
)


def test_speed_is_the_lognormal_density_times_the_length():
    column = np.newaxis
    density = lognorm.pdf(
        T_S,
        STROKES.log_spread[:, column],
        STROKES.command_s[:, column],
        np.exp(STROKES.log_delay)[:, column],
    )
    speed = np.abs(STROKES.motion(T_S).velocity_mm_s)
    np.testing.assert_allclose(speed, STROKES.length_mm[:, column] * density, atol=1e-6)


def test_the_path_is_the_integral_of_the_velocity():
    velocity = STROKES.motion(T_S).velocity_mm_s.sum(axis=0)
    integral = cumulative_trapezoid(velocity, T_S, initial=0)
    np.testing.assert_allclose(STROKES.path_mm(T_S), integral, atol=1e-4)


def test_the_heading_runs_from_start_to_end():
    for deviate, heading in ((-5, STROKES.start_rad), (5, STROKES.end_rad)):
        velocity = STROKES.motion(STROKES.time_at(deviate)[:, None]).velocity_mm_s[:, 0]
        np.testing.assert_allclose(velocity / np.abs(velocity), np.exp(1j * heading), atol=1e-4)


def test_the_peak_is_where_the_speed_is_highest():
    speed = np.abs(STROKES.motion(T_S).velocity_mm_s)
    assert STROKES.peak_s == pytest.approx(T_S[speed.argmax(axis=1)], abs=1e-4)
    assert STROKES.peak_mm_s == pytest.approx(speed.max(axis=1), rel=1e-5)


def test_a_stroke_made_from_its_peak_has_that_peak_and_width():
    stroke = Strokes.peaking(*np.array([[10.0], [0.5], [0.04], [0.25], [1.0], [2.0]]))
    step_s = 1e-4
    log_speed = np.log(np.abs(stroke.motion(0.5 + step_s * np.arange(-1, 2)).velocity_mm_s[0]))
    assert stroke.peak_s == pytest.approx([0.5])
    assert step_s / np.sqrt(-np.diff(log_speed, 2)) == pytest.approx([0.04], rel=1e-3)
    assert (stroke.start_rad, stroke.end_rad) == ([0.0], [2.0])
