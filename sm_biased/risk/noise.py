"""The random draws of a simulated risk.

They come in groups, each a randomly shifted copy of one evenly spread (Sobol) set of points. So few
draws give an accurate mean, while the groups are independent and their spread measures its error.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special
from scipy.stats import qmc

from ..utility.arrays import FloatArray, IntArray

GROUPS, MAX_GROUP_SIZE = 16, 256  # Fewer groups would leave the standard error too noisy.
BITS = 30  # Binary digits of a Sobol point.
NORMAL_GRID = np.linspace(-6.5, 6.5, 261)


@dataclass(frozen=True, eq=False)
class Noise:
    """A block of draws: standard normals, (draws, rank), and RSS over the error variance.

    ``seed`` gives the residuals, for rules that read rows.
    """

    white: FloatArray
    chisquare: FloatArray
    seed: tuple[int, ...] = (0,)

    def mirrored(self) -> "Noise":
        """These draws and their negatives, whose errors cancel in a mean."""
        return Noise(np.vstack([self.white, -self.white]), np.tile(self.chisquare, 2), self.seed)


def group_size(draws: int) -> int:
    """The largest power of two that leaves at least `GROUPS` groups."""
    return min(1 << (max(draws // GROUPS, 1).bit_length() - 1), MAX_GROUP_SIZE)


def draw_noise(
    rank: int, df: int, seed: int, size: int, groups: int, block: int
) -> Iterator[Noise]:
    """So many ``groups`` of ``size`` draws, in blocks of whole groups and about ``block`` draws."""
    step = max(block // size, 1)
    for start in range(0, groups, step):
        yield _block(rank, df, (seed, start), size, min(step, groups - start))


@lru_cache(maxsize=8)  # Every rule of a fit asks for the same draws.
def _block(rank: int, df: int, seed: tuple[int, int], size: int, groups: int) -> Noise:
    shifts = np.random.default_rng(seed).integers(2**BITS, size=(groups, 1, rank + 1))
    points = _sobol(rank + 1, max(size, MAX_GROUP_SIZE))[:size]
    uniform = ((points ^ shifts) + 0.5) / 2**BITS
    normal = special.ndtri(uniform).reshape(-1, rank + 1)
    chisquare = np.exp(np.interp(normal[:, 0], NORMAL_GRID, _log_chisquares(df)))
    return Noise(normal[:, 1:].copy(), chisquare, (*seed, 1))


@lru_cache(maxsize=16)
def _sobol(dimensions: int, size: int) -> IntArray:
    return (qmc.Sobol(dimensions, bits=BITS, seed=0).random(size) * 2**BITS).astype(np.intp)


@lru_cache(maxsize=16)
def _log_chisquares(df: int) -> FloatArray:
    """Quantiles to interpolate, because computing one for each draw would be most of the work."""
    return np.log(special.chdtri(df, special.ndtr(-NORMAL_GRID)))
