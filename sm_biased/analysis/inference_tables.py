"""Estimates with their standard errors, tests and intervals."""

import numpy as np
import pandas as pd

from ..fit.member import Member
from ..restrictions.relations import spell
from ..restrictions.restriction import RestrictionLike, parse_restriction
from ..utility.arrays import FloatArray, divide


def inference_table(
    member: Member,
    alpha: float,
    contrasts: FloatArray | None = None,
    null: FloatArray | float = 0.0,
) -> dict[str, FloatArray]:
    """Estimate, standard error, statistic, p-value and limits; NaN for what is not identified."""
    design, inference = member.fit.design, member.inference
    known = design.identified if contrasts is None else design.estimable(contrasts)
    lower, upper = inference.interval(alpha, contrasts)
    columns = {
        "std_err": inference.standard_errors(contrasts),
        "statistic": inference.statistics(contrasts, null),
        "pvalue": inference.pvalues(contrasts, null),
        "lower": lower,
        "upper": upper,
    }
    estimate = inference.params if contrasts is None else contrasts @ inference.params
    return {"estimate": estimate} | {k: np.where(known, v, np.nan) for k, v in columns.items()}


def combination_table(member: Member, combination: RestrictionLike, alpha: float) -> pd.DataFrame:
    """`inference_table` for combinations written like restrictions."""
    design = member.fit.design
    parsed = parse_restriction(combination, design)
    labels = pd.Index([spell(row, design.names) for row in parsed.matrix], name="combination")
    estimable = design.estimable(parsed.matrix)
    if not (estimable.all() or member.rule.resolves_singularity):
        raise ValueError(
            f"{labels[~estimable][0]} is not estimable: the design is singular, and the data do "
            "not determine this combination. See is_estimable."
        )
    return pd.DataFrame(inference_table(member, alpha, parsed.matrix, parsed.value), labels)


def tidy_table(member: Member, alpha: float) -> dict[str, FloatArray]:
    """`inference_table`, with each coefficient's df and its half-length in standard errors."""
    table = inference_table(member, alpha)
    critical = divide(table["upper"] - table["lower"], 2 * table["std_err"], np.nan)
    df = np.where(np.isnan(critical), np.nan, member.inference.reference().df)
    return table | {"df": df, "critical": critical}
