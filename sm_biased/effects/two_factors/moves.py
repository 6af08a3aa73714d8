"""The regression on worker and firm effects among movers, who alone identify the firms' effects.

With the workers' effects eliminated, the regressor ``x`` of a match is its firm's indicator less
``c``, its worker's shares of weight by firm. ``G`` is the inverse of their cross products, centred
on the firms' weighted mean, and ``D`` is the diagonal matrix of the firms' weights.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg, sparse

from ...least_squares.absorbed.cross_tables import Crossings, CrossTable
from ...least_squares.absorbed.elimination import Elimination
from ...least_squares.absorbed.level_codes import indicator
from ...least_squares.absorbed.variances import random_signs
from ...utility.arrays import FloatArray, IntArray, divide, lengths
from ...utility.progress import with_progress
from .matches import Matches

# The matrix is inverted up to this many firms, and nothing is simulated up to this many firms
# times movers' matches.
DENSE_FIRMS, EXACT_CELLS = 2500, 2e8
BATCH, BLOCK, TOLERANCE = 32, 1024, 1e-5
# The errors of many matches average out, so large panels need fewer batches of random probes.
FEWEST_BATCHES, MOST_BATCHES, PROBED_MATCHES = 2, 16, 300_000


class Moves:
    """Movers' matches that connect all the firms, whose weights include their stayers'."""

    def __init__(self, matches: Matches, firm_weights: FloatArray):
        self.matches, self.firm_weights = matches, firm_weights
        workers, firms, weights = matches.workers, matches.firms, matches.weights
        self._table = sparse.csr_array((weights, (workers, firms)))
        self._shares = sparse.csr_array((matches.shares, (workers, firms)))
        tables = {(0, 1): CrossTable([self._table])}
        level_weights = [matches.worker_weights, matches.firm_weights]
        self._system = Elimination(Crossings([0, 1], level_weights, tables))
        self._worker_means = indicator(workers, matches.shares, workers.max() + 1).tocsr()
        self._firm_sums = indicator(firms, weights, len(firm_weights))
        self._rough = 0.1 / np.sqrt(len(firm_weights))  # A tenth of any one contrast in a probe.
        self._batches = int(np.clip(PROBED_MATCHES // len(weights), FEWEST_BATCHES, MOST_BATCHES))

    def less_worker_means(self, values: FloatArray) -> FloatArray:
        """Columns with a row for each match, less each worker's weighted mean."""
        return values - (self._worker_means @ values)[self.matches.workers]

    def effects(self, values: FloatArray) -> FloatArray:
        """The firms' effects on such columns."""
        return self.solve(self._firm_sums @ self.less_worker_means(values))

    def fitted(self, effects: FloatArray) -> FloatArray:
        """``x @ effects`` for each match."""
        return self.less_worker_means(effects[self.matches.firms])

    def residuals(self, values: FloatArray) -> FloatArray:
        """Columns less their fit on both factors."""
        return self.less_worker_means(values) - self.fitted(self.effects(values))

    def solve(self, target: FloatArray, tolerance: float = 1e-12) -> FloatArray:
        """``G @ target``, for columns that sum to zero."""
        if len(target) <= DENSE_FIRMS:
            effects = self._inverse @ target
        else:
            sizes = lengths(target / np.sqrt(self.matches.firm_weights)[:, None])
            effects = sizes * self._system.solve(divide(target, sizes, 0.0), tolerance)
        return effects - self.firm_weights @ effects / self.firm_weights.sum()

    def forms(self) -> tuple[FloatArray, FloatArray]:
        """Each match's ``x'GDGx``, ``x'Gx`` and ``c'Gx``, stacked; and one less its leverage."""
        matches, roots = self.matches, np.sqrt(self.firm_weights)[:, None]
        is_exact = len(roots) <= DENSE_FIRMS and len(roots) * len(matches.firms) <= EXACT_CELLS
        if is_exact:
            probes = np.array_split(np.eye(len(roots)), len(roots) // BATCH + 1, axis=1)
        else:
            probes = list(self._firm_probes())
        forms = np.zeros((3, len(matches.firms)))
        for probe in with_progress(probes, len(probes), "Bias of the components"):
            probe = self._centred(probe)
            effects, probe = self.solve(roots * probe, self._rough), probe / roots
            mean_effects, mean_probe = self._shares @ effects, self._shares @ probe
            for span, workers, firms in self._blocks():
                fit = effects[firms] - mean_effects[workers]
                sides = fit, probe[firms], mean_probe[workers]
                forms[:, span] += [np.einsum("ij,ij->i", fit, side) for side in sides]
        forms[1] -= forms[2]
        if is_exact:
            return forms, 1 - matches.shares - matches.weights * forms[1]
        return forms, (1 - matches.shares) / self._simulated_inflation()

    @cached_property
    def _inverse(self) -> FloatArray:
        """Adding a constant makes the matrix regular, and changes no difference of effects."""
        matrix = self._system.matrix.matrix.toarray()
        return linalg.inv(matrix + np.diag(matrix).mean() / len(matrix))

    def _blocks(self) -> Iterator[tuple[slice, IntArray, IntArray]]:
        """Slices of the matches, with their workers and firms, that fit the processor's cache."""
        for start in range(0, len(self.matches.firms), BLOCK):
            span = slice(start, start + BLOCK)
            yield span, self.matches.workers[span], self.matches.firms[span]

    def _centred(self, probes: FloatArray) -> FloatArray:
        constant = np.sqrt(self.firm_weights / self.firm_weights.sum())
        return probes - np.outer(constant, constant @ probes)

    def _firm_probes(self) -> Iterator[FloatArray]:
        """Batches whose outer products sum to the identity on average (Meyer et al.'s Hutch++).

        Where firms are weakly connected a few contrasts hold most of the noise, and random probes
        would measure them poorly. They are found first, and taken exactly.
        """
        rng, roots = np.random.default_rng(0), np.sqrt(self.firm_weights)[:, None]
        count = self._batches // 2
        start = self._centred(random_signs(rng, len(roots), count * BATCH))
        noisiest = linalg.qr(roots * self.solve(roots * start, self._rough), mode="economic")[0]
        yield from np.array_split(noisiest, count, axis=1)
        for _ in range(count):
            signs = random_signs(rng, len(roots), BATCH) / np.sqrt(count * BATCH)
            yield signs - noisiest @ (noisiest.T @ signs)

    def _simulated_inflation(self) -> FloatArray:
        """One over the share of a match's variation within its worker that the firms leave.

        Random errors are split into fit and residual, as Kline, Saggio and Sølvsten do.
        """
        rng, roots = np.random.default_rng(1), np.sqrt(self.matches.weights)[:, None]
        sums, count = np.zeros((5, len(roots))), self._batches * BATCH
        for _ in with_progress(range(self._batches), self._batches, "Leverages"):
            errors = random_signs(rng, len(roots), BATCH)
            errors /= roots
            mean_errors = self._worker_means @ errors
            target = self._firm_sums @ errors - self._table.T @ mean_errors
            effects = self.solve(target, TOLERANCE)
            mean_effects = self._shares @ effects
            for span, workers, firms in self._blocks():
                fit = effects[firms] - mean_effects[workers]
                rest = errors[span] - mean_errors[workers] - fit
                squares = fit**2, rest**2
                pairs = (fit, fit), (rest, rest), *combinations_with_replacement(squares, 2)
                sums[:, span] += [np.einsum("ij,ij->i", *pair) for pair in pairs]
        total = sums[0] + sums[1]
        taken, left = sums[:2] / total
        fit_squared, crossed, rest_squared = sums[2:] * count / total**2
        # The reciprocal of an estimate is biased. These terms of second order correct that.
        variance = left**2 * fit_squared + taken**2 * rest_squared - 2 * taken * left * crossed
        bias = left * fit_squared - taken * rest_squared + (left - taken) * crossed
        return (1 - (variance / left**2 - bias / left) / count) / left
