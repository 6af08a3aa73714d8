"""The rows of a regression, read in whitened blocks that fit the processor's cache."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy.linalg import solve_triangular

from ..utility.arrays import BoolArray, FloatArray, IntArray
from ..utility.checks import NotApplicable
from ..utility.threads import over_ranges
from .moments import Moments

T = TypeVar("T")
Blocks: TypeAlias = Iterator[tuple[slice, FloatArray]]

BLOCK_CELLS = 110_000  # Under a megabyte, which the processor's cache holds.
MIN_BLOCK_ROWS = 1024
MAX_REPEATED_CELLS = 200_000_000
EDITED = (
    "The data were edited after the model was built, so they no longer match its statistics. "
    "Build the model again, or give it a copy of the data."
)


@dataclass(frozen=True, eq=False)
class Rows:
    """Float64 data with either positive ``weights`` or ``sigma_root``, or neither.

    ``sigma_root`` is the lower Cholesky factor of a known error covariance. ``expected`` is set
    when the arrays still belong to the user: every full reading then checks that they have not
    been edited since those moments were taken, nor reordered since the ``probe_rows`` were.

    A row with ``counts`` stands for so many equal observations, and has their total weight. Rows
    with ``codes``, the levels of each absorbed factor, have had those effects subtracted.
    """

    endog: FloatArray
    exog: FloatArray
    weights: FloatArray | None = None
    sigma_root: FloatArray | None = None
    expected: Moments | None = None
    probe_rows: FloatArray | None = None
    counts: IntArray | None = None
    codes: tuple[IntArray, ...] = ()

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """Rows that are independent of each other, one part after another."""
        fields = zip(*((part.endog, part.exog, part.weights, part.counts) for part in parts))
        joined: list[Any] = [None if one[0] is None else np.concatenate(one) for one in fields]
        endog, exog, weights, counts = joined
        codes = tuple(map(np.concatenate, zip(*(part.codes for part in parts))))
        return cls(endog, exog, weights, counts=counts, codes=codes)

    def __len__(self) -> int:
        return len(self.exog)

    @property
    def nobs(self) -> int:
        """The number of observations that the rows stand for."""
        return len(self) if self.counts is None else int(self.counts.sum())

    @property
    def own_weights(self) -> FloatArray | None:
        """The weight of each one of a row's observations."""
        if self.counts is None or self.weights is None:
            return self.weights
        return None if np.array_equal(self.weights, self.counts) else self.weights / self.counts

    @cached_property
    def copies(self) -> IntArray:
        """The position of each observation's row."""
        check_repeats(self.nobs, self.exog.shape[1])
        return np.repeat(np.arange(len(self)), 1 if self.counts is None else self.counts)

    def repeated(self) -> "Rows":
        """A row for each observation."""
        if self.counts is None:
            return self
        self.verify()
        return replace(self, weights=self.own_weights, counts=None).take(self.copies)

    @property
    def log_weight(self) -> float:
        """Log-determinant of the errors' precision."""
        if self.sigma_root is not None:
            return -2 * float(np.log(np.diag(self.sigma_root)).sum())
        if (weights := self.own_weights) is None:
            return 0.0
        return float(np.sum(np.log(weights) * (1 if self.counts is None else self.counts)))

    def audited(self, moments: Moments) -> "Rows":
        """The same rows, to be checked against these moments in case the user edits the arrays."""
        return replace(self, expected=moments, probe_rows=self._probe_rows)

    @property
    def _probe_rows(self) -> FloatArray:
        step = len(self) // 32 + 1
        return np.column_stack([self.endog[::step], self.exog[::step]])

    def take(self, index: slice | BoolArray | IntArray) -> "Rows":
        """The rows at a slice, mask or positions."""
        weights = None if self.weights is None else self.weights[index]
        root = self.sigma_root
        if root is not None:
            root = np.linalg.cholesky(root[index] @ root[index].T).astype(float, copy=False)
        counts = None if self.counts is None else self.counts[index]
        codes = tuple(column[index] for column in self.codes)
        exog = _gathered(self.exog, index)
        return Rows(self.endog[index], exog, weights, root, counts=counts, codes=codes)

    def whiten(self, values: FloatArray) -> FloatArray:
        """Transform an array with a row per observation so that its errors are white."""
        if self.sigma_root is not None:
            return solve_triangular(self.sigma_root, values, lower=True, check_finite=False)
        return values if self.weights is None else (values.T * np.sqrt(self.weights)).T

    def unwhiten(self, values: FloatArray) -> FloatArray:
        """The inverse of `whiten`."""
        if self.sigma_root is not None:
            return self.sigma_root @ values
        return values if self.weights is None else (values.T / np.sqrt(self.weights)).T

    def blocks(self, origin: FloatArray, size: int | None = None) -> Blocks:
        """Yield each block's position and its whitened ``[1, X - origin, y - origin]``.

        One buffer is reused, so a block is valid only until the next, and may be overwritten.
        """
        audit = self._audit(origin)
        yield from self._read(origin, size, slice(0, len(self)), audit)
        if audit:
            audit.verify()

    def map(
        self, work: Callable[[Blocks], T], origin: FloatArray, size: int | None = None
    ) -> list[T]:
        """``work`` on the `blocks` of a few consecutive ranges of the rows, side by side."""
        if self.sigma_root is not None:
            return [work(self.blocks(origin))]
        audit = self._audit(origin)
        read = partial(self._read, origin, size, audit=audit)
        results = over_ranges(lambda span: work(read(span)), len(self), len(origin))
        if audit:
            audit.verify()
        return results

    def _audit(self, origin: FloatArray) -> "Audit | None":
        if self.expected is None:
            return None
        if not np.array_equal(self._probe_rows, self.probe_rows):  # type: ignore[arg-type]
            raise RuntimeError(EDITED)
        return Audit(origin, self.expected)

    def _read(
        self, origin: FloatArray, size: int | None, rows: slice, audit: "Audit | None"
    ) -> Blocks:
        # Short data get short blocks, so that setting up the buffers stays a small part.
        usual = max(min(BLOCK_CELLS // (len(origin) + 1), len(self) // 4), MIN_BLOCK_ROWS)
        size = len(self) if self.sigma_root is not None else min(size or usual, len(self))
        by_column = abs(self.exog.strides[0]) < abs(self.exog.strides[1])
        buffer = np.empty((size, len(origin) + 1), order="F" if by_column else "C")
        # A copy and one subtraction of whole buffers beat a strided subtraction by a third.
        offsets = np.empty_like(buffer)
        offsets[:] = np.concatenate([[0.0], origin])
        for start in range(rows.start, rows.stop, max(size, 1)):
            span = slice(start, min(start + size, rows.stop))
            block = buffer[: span.stop - start]
            block[:, 1:-1] = self.exog[span]
            block[:, 0] = 1.0
            block[:, -1] = self.endog[span]
            block -= offsets[: len(block)]
            if self.weights is not None:
                block *= np.sqrt(self.weights[span])[:, None]
            block = block if self.sigma_root is None else self.whiten(block)
            if audit:
                audit.add(block)
            yield span, block

    def whitened_residuals(self, params: FloatArray, means: FloatArray) -> FloatArray:
        """Whitened ``y - X @ params``, formed from rows centred on ``means`` to keep digits."""
        coefficients = residual_coefficients(params, means)
        residuals = np.empty(len(self))

        def fill(blocks: Blocks) -> None:
            for span, block in blocks:
                residuals[span] = block @ coefficients

        self.map(fill, means)
        return residuals

    def verify(self, found: Moments | None = None) -> None:
        """Raise if the user's arrays were edited; call it before reading them directly.

        The moments that were just ``found`` in them spare a pass.
        """
        if self.expected is None:
            return
        origin = self.expected.means
        if found is None:
            self.map(lambda blocks: deque(blocks, maxlen=0), origin)
        elif audit := self._audit(origin):
            audit.add(found.as_block(origin))
            audit.verify()


def _gathered(matrix: FloatArray, index: slice | BoolArray | IntArray) -> FloatArray:
    """``matrix[index]``, by the quickest route for the way that it lies in memory."""
    # numpy's take would first copy the whole of an array that is not contiguous.
    if isinstance(index, slice) or index.dtype == bool or not matrix.flags.forc:
        return matrix[index]
    return matrix.T.take(index, axis=1).T if matrix.flags.fnc else matrix.take(index, axis=0)


def check_repeats(nobs: int, width: int) -> None:
    """Refuse to write out more observations than memory would hold."""
    if nobs * (width + 1) > MAX_REPEATED_CELLS:
        raise NotApplicable(
            f"This works on single observations, and freq_weights make {nobs:,} of them: more than "
            f"the {MAX_REPEATED_CELLS:,} cells that can be written out. Use a sample of them."
        )


def residual_coefficients(params: FloatArray, means: FloatArray) -> FloatArray:
    """The vector that turns a block centred on ``means`` into residuals."""
    return np.concatenate([[means[-1] - means[:-1] @ params], -params, [1.0]])


class Audit:
    """Checks that the blocks added to it have the ``expected`` cross products.

    Comparing the products' action on one generic vector costs two matrix-vector products a block.
    """

    def __init__(self, origin: FloatArray, expected: Moments):
        root_weight, factor = np.sqrt(expected.weight), expected.as_block(origin)
        # The tolerance allows for rounding in the stored means, which matters for a column far from
        # zero, and for a row of enormous weight.
        size = expected.size + root_weight * expected.spread / np.sqrt(expected.nobs)
        scale = np.concatenate([[root_weight], expected.spread + 1e-3 * size])
        self._scale = np.where(scale > 0, scale, 1.0) + np.abs(factor[0])
        self._probe = (1.5 + np.cos(np.arange(len(scale)) ** 2)) / self._scale
        self._terms = [-(factor @ self._probe) @ factor]

    def add(self, block: FloatArray) -> None:
        """Count a block of rows. Several threads may do so at once."""
        with np.errstate(all="ignore"):
            self._terms.append((block @ self._probe) @ block)

    def verify(self) -> None:
        """Raise unless they were all the rows, unchanged."""
        tolerance = 1e-11 * np.sqrt(len(self._scale)) * self._scale
        if not np.all(np.abs(sum(self._terms)) <= tolerance):
            raise RuntimeError(EDITED)
