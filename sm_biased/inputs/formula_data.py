"""A formula on data in memory."""

from collections.abc import Mapping
from dataclasses import replace

from .columns import Data, to_frame, variable_names
from .complete_rows import count_gaps, require_rows
from .formulas.guards import Guard
from .formulas.kinds import is_number, refuse_saturation
from .formulas.parsing import Formula
from .formulas.values import absorbed_values
from .sample import Reading, absorb_sample, make_sample, read_hasconst, reduce_sample
from .variables import Recipe


def read_formula(
    text: str, data: Data, namespace: Mapping[str, object], recipe: Recipe, hasconst: bool | None
) -> Reading:
    """Read a formula's variables. The result owns its rows."""
    frame = to_frame(data)
    formula = Formula.parse(text, frame, namespace, is_whole=True)
    in_frame = set(variable_names(frame))
    arrays = {name: namespace[str(name)] for name in formula.columns if name not in in_frame}
    recipe = replace(recipe, arrays=arrays)
    variables = recipe.read(frame, formula.columns)
    while formula.is_stateful:
        formula.memorize(variables)
        if not formula.finish_learning():
            break
    values, gaps, keep = variables.evaluate(formula.expressions)
    kinds, table, count = formula.survey(values, keep), variables.table, int(keep.sum())
    # An empty frame has statistics, which merge with others, if there is nothing to learn from it.
    learns = formula.is_stateful or formula.absorbed or not all(map(is_number, kinds.values()))
    if len(frame) or learns:
        require_rows(count, count_gaps(gaps), len(keep))
    formula.check(kinds, variables.errors.nobs(keep))
    if variables.errors.frequencies is None:
        refuse_saturation(formula.terms, values, keep)
    guards = {
        code: Guard.of_types(item, table.columns).with_reach(item, table, values[code], keep)
        for code, item in formula.needing_guards.items()
    }
    encoder = formula.encoder(kinds, guards, count)
    sample = make_sample(*encoder.encode(values, keep), variables.errors, keep)
    layout = encoder.layout(read_hasconst(hasconst), variables.precisions(formula.expressions))
    if encoder.absorbed:
        reading = absorb_sample(sample, layout, absorbed_values(encoder.absorbed, values), keep)
    else:
        reading = reduce_sample(sample, layout, len(keep))
    return replace(reading, encoder=encoder, recipe=recipe)
