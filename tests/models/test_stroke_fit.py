import numpy as np

from paraph.models.strokes.fit import _Tiling, as_strokes, energy, rebuild_velocity, refine

T_S = np.arange(245) / 100  # not a whole number of tiles


def some_unknowns(seed, count=14):
    rng = np.random.default_rng(seed)
    return np.column_stack(
        [
            rng.uniform(1.5, 3, count),
            np.linspace(0.05, 2.4, count),
            np.log(rng.uniform(0.03, 0.06, count)),
            rng.uniform(0.15, 0.35, count),
            rng.uniform(-3, 3, count),
            rng.uniform(-2, 2, count),
        ]
    )


def dense_velocity(unknowns):
    return as_strokes(unknowns).motion(T_S).velocity_mm_s.sum(axis=0)


def test_the_tiled_sum_is_the_whole_sum():
    unknowns = some_unknowns(0)
    rebuilt = rebuild_velocity(as_strokes(unknowns), T_S)
    np.testing.assert_allclose(rebuilt, dense_velocity(unknowns), atol=1e-4)


def test_the_banded_equations_are_those_of_finite_differences():
    unknowns, residual = some_unknowns(1), dense_velocity(some_unknowns(2))
    nudges = 1e-6 * np.eye(unknowns.size).reshape(-1, *unknowns.shape)
    jacobian = np.array(
        [dense_velocity(unknowns + n) - dense_velocity(unknowns - n) for n in nudges]
    )
    jacobian /= 2e-6
    expected = (jacobian.conj() @ jacobian.T).real

    band, gradient = _Tiling.of(as_strokes(unknowns), T_S, 6.0).normal_equations(residual)

    assert len(band) < unknowns.size
    lower = sum(np.diag(row[: len(row) - below], -below) for below, row in enumerate(band))
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    np.testing.assert_allclose(lower / scale, np.tril(expected) / scale, atol=1e-5)
    np.testing.assert_allclose(gradient.ravel(), (jacobian.conj() @ residual).real, 1e-4, 0.1)


def test_refinement_returns_to_the_strokes_that_made_the_signal():
    truth = some_unknowns(3)
    velocity = dense_velocity(truth)
    error = np.random.default_rng(0).uniform(-1, 1, truth.shape) * (0.3, 0.02, 0.2, 0.05, 0.3, 0.6)

    fit = refine(truth + error, T_S, velocity, steps=25)

    assert energy(fit.residual) < 1e-5 * energy(velocity)
    assert (np.abs(fit.unknowns - truth).max(axis=0) < (0.03, 0.002, 0.03, 0.03, 0.03, 0.1)).all()
