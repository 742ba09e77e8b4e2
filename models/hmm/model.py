"""Left-to-right GMM-HMMs as plain arrays, and Viterbi scoring of many at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.models.signature import Bools, Floats

STATES, MIXTURES, FUNCTIONS = 4, 8, 24  # Ortega-Garcia 2003, section 5
BLOCK_SAMPLES = 512  # keeps the densities of a long signature in the processor's cache


@dataclass(frozen=True, eq=False)
class Hmm:
    """An HMM that starts in its first state and never skips one. Covariances are diagonal."""

    stay: Floats  # (states,) the chance of staying; 1 for the last state
    weights: Floats  # (states, mixtures)
    means: Floats  # (states, mixtures, functions)
    variances: Floats  # (states, mixtures, functions)

    def __post_init__(self) -> None:
        shaped = (
            self.stay.shape == (STATES,)
            and self.weights.shape == (STATES, MIXTURES)
            and self.means.shape == self.variances.shape == (STATES, MIXTURES, FUNCTIONS)
        )
        positive = all((part > 0).all() for part in (self.stay, self.weights, self.variances))
        if not (shaped and positive and (self.stay[:-1] < 1).all()):
            raise ValueError("these arrays are not a left-to-right model of the paper's shape")

    @property
    def transitions(self) -> Floats:
        return np.diag(self.stay) + np.diag(1 - self.stay[:-1], k=1)


def quadratic_terms(functions: Floats) -> Floats:
    """Return rows [o², o, 1]. The log density of a diagonal Gaussian is linear in these."""
    return np.hstack([functions**2, functions, np.ones_like(functions[:, :1])])


def density_coefficients(weights: Floats, means: Floats, variances: Floats) -> Floats:
    """Return the factors of `quadratic_terms` that give log(weight × density), on the last axis."""
    precisions = 1 / variances
    spread = (np.log(2 * np.pi * variances) + means**2 * precisions).sum(axis=-1)
    constant = np.log(weights) - spread / 2
    return np.concatenate([-precisions / 2, means * precisions, constant[..., None]], axis=-1)


@dataclass(frozen=True, eq=False)
class HmmBank:
    """Models laid out so that a single matrix product scores them all."""

    used: Bools  # (functions,) the time functions to score; the rest are ignored
    coefficients: Floats  # (mixtures, states, models, terms)
    stay: Floats  # (states, models)

    @classmethod
    def of(cls, models: Sequence[Hmm], used: Bools) -> "HmmBank":
        coefficients = density_coefficients(
            np.array([model.weights for model in models], np.float64),
            np.array([model.means for model in models], np.float64)[..., used],
            np.array([model.variances for model in models], np.float64)[..., used],
        )
        return cls(
            used,
            np.ascontiguousarray(coefficients.transpose(2, 1, 0, 3), np.float32),
            np.array([model.stay for model in models], np.float64).T,
        )

    def scores(self, functions: Floats) -> Floats:
        """Return each model's Viterbi log likelihood per sample. Any state may be the last.

        Time needs no loop. A path that enters a state at e and stays until t gains entry[e] +
        run[t] - run[e], where run is a running sum, so a running maximum finds the best e.
        """
        terms = quadratic_terms(functions[:, self.used].astype(np.float32))
        blocks = np.split(terms, range(BLOCK_SAMPLES, len(terms), BLOCK_SAMPLES))
        emissions = np.concatenate([self._emissions(block) for block in blocks], axis=-1)
        log_stay = np.log(self.stay)[..., None]
        log_move = np.log1p(-self.stay[:-1])[..., None]
        runs = np.cumsum(emissions + log_stay, axis=-1)
        best = runs[0] - log_stay[0]
        final = best[:, -1]
        for state in range(1, min(len(runs), len(terms))):  # state s is first reached at sample s
            entry = best[:, :-1] - runs[state, :, state - 1 : -1]
            entry += log_move[state - 1] - log_stay[state]
            best = np.fmax.accumulate(entry, axis=-1) + runs[state, :, state:]
            final = np.maximum(final, best[:, -1])
        return np.asarray(final / len(terms))

    def _emissions(self, terms: Floats) -> Floats:
        """Return the log density of each state's mixture, of shape (states, models, samples)."""
        flat = self.coefficients.reshape(-1, terms.shape[1]) @ terms.T
        parts = flat.reshape(*self.coefficients.shape[:3], len(terms))
        peak = parts.max(axis=0)
        parts -= peak
        np.maximum(parts, -60, out=parts)  # denormal results are slow, and add nothing
        return np.asarray(peak + np.log(np.exp(parts, out=parts).sum(axis=0)))
