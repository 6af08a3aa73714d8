"""A formula on data in memory."""

from collections.abc import Mapping
from dataclasses import replace

from ..utility.arrays import BoolArray
from .columns import Data, to_frame, variable_names
from .complete_rows import complete_rows, count_gaps, require_rows
from .formulas.encoder import Encoder
from .formulas.evaluation import evaluate
from .formulas.expression import Expression
from .formulas.guards import Guard
from .formulas.kinds import is_number, refuse_saturation
from .formulas.parsing import Formula
from .formulas.values import Value
from .sample import Reading, Sample, absorb_sample, make_sample, read_hasconst, reduce_sample
from .variables import Recipe, Variables


def read_formula(
    text: str, data: Data, namespace: Mapping[str, object], recipe: Recipe, hasconst: bool | None
) -> Reading:
    """Read a formula's variables. The result owns its rows."""
    frame = to_frame(data)
    formula = Formula.parse(text, frame, namespace, by_row=True)
    in_frame = set(variable_names(frame))
    arrays = {name: namespace[str(name)] for name in formula.columns if name not in in_frame}
    recipe = replace(recipe, arrays=arrays)
    variables = recipe.read(frame, formula.columns)
    while formula.is_stateful:
        formula.memorize(variables.table, variables.usable, variables.errors.counts)
        if not formula.finish_learning():
            break
    values, gaps, keep = evaluate_rows(formula.expressions, variables)
    kinds, table, count = formula.survey(values, keep), variables.table, int(keep.sum())
    # An empty frame has statistics, which merge with others, if there is nothing to learn from it.
    learns = formula.is_stateful or formula.absorbed or not all(map(is_number, kinds.values()))
    if len(frame) or learns:
        require_rows(count, count_gaps(gaps | variables.errors.gaps), len(keep))
    formula.check(kinds, variables.errors.nobs(keep))
    if variables.errors.frequencies is None:
        refuse_saturation(formula.terms, values, keep)
    guards = {
        code: Guard.of_types(item, table.columns).with_reach(item, table, values[code], keep)
        for code, item in formula.needing_guards.items()
    }
    encoder = formula.encoder(kinds, guards, count)
    sample = encoded_sample(encoder, values, variables, keep)
    layout = encoder.layout(read_hasconst(hasconst), formula.precisions(table))
    if encoder.absorbed:
        reading = absorb_sample(sample, layout, encoder.absorbed_values(values), keep)
    else:
        reading = reduce_sample(sample, layout, len(keep))
    return replace(reading, encoder=encoder, recipe=recipe)


def evaluate_rows(
    expressions: Mapping[str, Expression], variables: Variables
) -> tuple[dict[str, Value], dict[str, BoolArray], BoolArray]:
    """The value of each factor, where it is missing, and the rows to keep."""
    errors = variables.errors
    values, gaps = evaluate(expressions, variables.table, variables.usable)
    keep = complete_rows(variables.selection, errors.counted, gaps | errors.gaps, variables.missing)
    return values, gaps, keep


def encoded_sample(
    encoder: Encoder, values: Mapping[str, Value], variables: Variables, keep: BoolArray
) -> Sample:
    """Build the design from what `evaluate_rows` gave."""
    endog, exog = encoder.endog(values, keep), encoder.exog(values, keep)
    return make_sample(endog, exog, variables.selection, variables.errors, keep)
