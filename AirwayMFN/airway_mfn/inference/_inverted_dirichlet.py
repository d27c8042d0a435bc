"""A finite mixture of inverted Dirichlet distributions, learned by variational inference.

Equation numbers are those of "Online Variational Learning for Medical Image Data Clustering".
Samples are (n, D) and positive; a component has D + 1 parameters alpha, each with a gamma prior.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import vq
from scipy.special import digamma, gammaln, zeta

from airway_mfn.geometry._volume import Array

# With this shape, each parameter's gamma prior is an exponential.
_PRIOR_SHAPE = 1.0
# Its mean is then 1,000, so it leaves the parameters to the data.
_PRIOR_RATE = 0.001
_NEGLIGIBLE_WEIGHT = 1e-3
_STEPS_PER_ROUND = 40
# The step of mini-batch t is (tau + t) to the minus kappa, so the first is a full step.
_TAU = 1.0
# Such steps converge for a kappa above one half, and shrink the slowest just above it.
_KAPPA = 0.55


@dataclass(frozen=True)
class Mixture:
    """Gamma posteriors of alpha (components, D + 1), and the expected count of each component."""

    shape: Array
    rate: Array
    counts: Array

    @property
    def alpha(self) -> Array:
        return self.shape / self.rate

    @property
    def weights(self) -> Array:
        return self.counts / self.counts.sum()

    @property
    def typical(self) -> Array:
        """Each component's geometric mean (components, D); unlike the mean, it always exists."""
        return np.exp(digamma(self.alpha[:, :-1]) - digamma(self.alpha[:, -1:]))

    def responsibilities(self, samples: Array) -> Array:
        """(n, components): Eq. 11.54."""
        return _expect(self, _log_shares(samples))[0].T

    def lower_bound(self, samples: Array) -> float:
        """On the log evidence of these samples, with the best responsibilities for them."""
        shares = _log_shares(samples)
        jacobian = (len(shares) * shares[-1]).sum()
        shape, rate = self.shape, self.rate
        divergence = (
            (shape - _PRIOR_SHAPE) * digamma(shape)
            - gammaln(shape)
            + gammaln(_PRIOR_SHAPE)
            + _PRIOR_SHAPE * np.log(rate / _PRIOR_RATE)
            + shape * (_PRIOR_RATE / rate - 1)
        )
        return float(_expect(self, shares)[1] + jacobian - divergence.sum())

    def only(self, kept: Array) -> "Mixture":
        return Mixture(self.shape[kept], self.rate[kept], self.counts[kept])


def fit_online(samples: Array, components: int, batch_size: int, seed: int = 0) -> Mixture:
    """At most `components`: each one that does not raise the lower bound is removed.

    Each step sees only a random mini-batch.
    """
    rng = np.random.default_rng(seed)
    shares = _log_shares(samples)

    def improve(mixture: Mixture) -> Mixture:
        for number in range(_STEPS_PER_ROUND):
            batch = shares[:, rng.integers(len(samples), size=batch_size)]
            mixture = _step(mixture, batch, len(samples) / batch_size, (_TAU + number) ** -_KAPPA)
        return mixture

    return _without_surplus(_first_guess(shares, components), improve, samples)


def _without_surplus(
    mixture: Mixture, improve: Callable[[Mixture], Mixture], samples: Array
) -> Mixture:
    """Eq. 11.68 starves a surplus component only very slowly, so removal is tried outright."""
    mixture = improve(improve(mixture))
    bound = mixture.lower_bound(samples)
    while (count := len(mixture.counts)) > 1:
        shares = np.minimum(mixture.responsibilities(samples), 1 - 1e-12)
        loss = len(samples) * np.log1p(-mixture.weights) - np.log1p(-shares).sum(axis=0)
        smaller = improve(mixture.only(np.arange(count) != loss.argmin()))
        if (raised := smaller.lower_bound(samples)) <= bound:
            break
        mixture, bound = smaller, raised
    return mixture


def _log_shares(samples: Array) -> Array:
    """ln of (X, 1) / (1 + sum of X), as (D + 1, n): the sufficient statistics of Eq. 11.63."""
    if samples.ndim != 2 or not len(samples) or not np.all((samples > 0) & (samples < np.inf)):
        raise ValueError("an inverted Dirichlet mixture needs rows of finite values above 0")
    parts = np.vstack([samples.T, np.ones(len(samples))])
    return np.log(parts / parts.sum(axis=0))


def _expect(mixture: Mixture, shares: Array) -> tuple[Array, float]:
    """Responsibilities (components, n), and the sum of the logarithms of their normalisers."""
    scores = (mixture.alpha - 1) @ shares
    scores += (np.log(mixture.weights) + _expected_log_constant(mixture))[:, None]
    best = scores.max(axis=0)
    # The floor keeps the exponential out of slow subnormal numbers.
    scores = np.exp(np.maximum(scores - best, -60))
    totals = scores.sum(axis=0)
    return scores / totals, float((best + np.log(totals)).sum())


def _expected_log_constant(mixture: Mixture) -> Array:
    """R of Eq. 11.48, expanded in ln(alpha) about the posterior means."""
    alpha, total = mixture.alpha, mixture.alpha.sum(axis=1, keepdims=True)
    bias = digamma(mixture.shape) - np.log(mixture.shape)
    square = bias**2 + zeta(2, mixture.shape)
    first = alpha * (digamma(total) - digamma(alpha)) * bias
    second = alpha**2 * (zeta(2, total) - zeta(2, alpha)) * square
    mixed = zeta(2, total) * alpha * bias * ((alpha * bias).sum(1, keepdims=True) - alpha * bias)
    return gammaln(total[:, 0]) + (first + (second + mixed) / 2 - gammaln(alpha)).sum(axis=1)


def _step(mixture: Mixture, shares: Array, scale: float, size: float) -> Mixture:
    """A natural-gradient step of `size`, with the batch's statistics scaled to the whole."""
    responsibilities, _ = _expect(mixture, shares)
    counts = (1 - size) * mixture.counts + size * scale * responsibilities.sum(axis=1)
    rate = (1 - size) * mixture.rate + size * (_PRIOR_RATE - scale * responsibilities @ shares.T)
    kept = counts > _NEGLIGIBLE_WEIGHT * counts.sum()
    return _posterior(counts[kept], rate[kept], mixture.alpha[kept])


def _posterior(counts: Array, rate: Array, alpha: Array) -> Mixture:
    """The fixed point of Eqs. 11.62 and 11.65, by Newton's method from `alpha`.

    Plain iteration needs thousands of steps for a component as narrow as soft tissue.
    """
    count = counts[:, None]
    for _ in range(3):
        total = alpha.sum(axis=1, keepdims=True)
        bias = alpha * (digamma(alpha * rate) - np.log(alpha * rate))
        others = zeta(2, total) * (bias.sum(axis=1, keepdims=True) - bias)
        excess = count * (digamma(total) - digamma(alpha) + others) + _PRIOR_SHAPE / alpha - rate
        # The Jacobian is a constant less a diagonal, which inverts in closed form.
        diagonal = count * zeta(2, alpha) + _PRIOR_SHAPE / alpha**2
        slack = 1 / (count * zeta(2, total)) - (1 / diagonal).sum(axis=1, keepdims=True)
        change = (excess + (excess / diagonal).sum(axis=1, keepdims=True) / slack) / diagonal
        alpha = alpha * (
            1 + change / np.maximum(2 * np.abs(change / alpha).max(1), 1)[:, None] / alpha
        )
    return Mixture(alpha * rate, rate, counts)


def _first_guess(shares: Array, components: int) -> Mixture:
    """K-means on the roots of the shares, then moments.

    Centres start evenly over the first feature's range, so that a small distant class gets one.
    """
    roots = np.exp(shares.T / 2)
    low, high = np.percentile(roots[:, 0], (0.5, 99.5))
    levels = np.linspace(low, high, components)
    centres = roots[np.abs(roots[:, :1] - levels).argmin(axis=0)]
    for _ in range(8):
        labels, _ = vq(roots, centres, check_finite=False)
        members = labels == np.unique(labels)[:, None]
        counts = members.sum(axis=1).astype(float)
        centres = members @ roots / counts[:, None]
    mean = members @ roots**2 / counts[:, None]
    variance = (members @ roots**4 / counts[:, None] - mean**2).sum(axis=1)
    precision = np.clip((mean * (1 - mean)).sum(axis=1) / np.maximum(variance, 1e-9), 1, 1e5)
    return _posterior(counts, _PRIOR_RATE - members @ shares.T, mean * precision[:, None])
