"""What a Monte Carlo experiment found."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class MonteCarlo:
    """The findings of `monte_carlo`. Every ``std_err`` is the error of simulation.

    Attributes
    ----------
    risk : DataFrame
        A row for each estimator: ``risk`` relative to OLS, and the ``expected_loss`` itself.
    coefficients : DataFrame
        A row for each estimator and term: ``bias``, ``mse``, and the ``coverage`` and mean
        ``length`` of ``conf_int``. NaN for a coefficient that is not identified.
    notes : dict
        Why a default estimator equals OLS, for any that does.
    """

    risk: pd.DataFrame
    coefficients: pd.DataFrame
    draws: int
    loss: str
    notes: dict[str, str]

    @property
    def bias(self) -> pd.DataFrame:
        """A row for each coefficient and a column for each estimator."""
        return self._wide("bias")

    @property
    def coverage(self) -> pd.DataFrame:
        """A row for each coefficient and a column for each estimator."""
        return self._wide("coverage")

    def _wide(self, measure: str) -> pd.DataFrame:
        values = self.coefficients[measure]
        return pd.DataFrame({name: values[name] for name in self.risk.index})

    def __repr__(self) -> str:
        table = self.risk[["risk", "std_err"]].assign(least_coverage=self.coverage.min())
        lines = [
            f"Risk relative to OLS under {self.loss}, from {self.draws:,} draws",
            table.rename_axis(None).to_string(float_format="{:.3f}".format),
            *(f"{name} equals OLS. {note}" for name, note in self.notes.items()),
        ]
        return "\n".join(lines)
