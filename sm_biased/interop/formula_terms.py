"""A formula's terms, described as statsmodels' tools and marginaleffects expect."""

from collections import OrderedDict
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import patsy

from ..inputs.columns import to_frame
from ..inputs.formulas.coding import Subterm
from ..inputs.formulas.encoder import Encoder
from ..utility.arrays import FloatArray
from ..utility.layout import Layout


class _Factor(patsy.EvalFactor):
    """A factor that patsy leaves to our encoder, which has learned its levels and transforms."""

    def eval(self, memorize_state: dict[str, Encoder], data: object) -> object:
        encoder, code = memorize_state["encoder"], self.code
        kind = encoder.kinds[code]
        width = kind if isinstance(kind, int) else len(kind)
        alone = Subterm((code,), {} if isinstance(kind, int) else {code: np.eye(width)}, width)
        encoder = replace(encoder, codings={(code,): [alone]}, names=(code,) * width, absorbed={})
        columns = encoder.transform(frame := to_frame(data), {})[0]
        if isinstance(kind, int):
            return pd.DataFrame(columns, frame.index)
        codes = np.nan_to_num(columns @ np.arange(width), nan=-1).astype(int)
        return pd.Series(pd.Categorical.from_codes(codes, kind), frame.index)


class PatsyTerms(patsy.DesignInfo):
    """patsy's description of a design, from which patsy can also build it for new rows."""

    def __init__(self, encoder: Encoder):
        factors = {code: _Factor(code) for codes in encoder.codings for code in codes}
        infos, state = {}, {"encoder": encoder}
        for code, factor in factors.items():
            kind = encoder.kinds[code]
            infos[factor] = (
                patsy.FactorInfo(factor, "numerical", state, num_columns=kind)
                if isinstance(kind, int)
                else patsy.FactorInfo(factor, "categorical", state, categories=kind)
            )

        def describe(part: Subterm) -> patsy.SubtermInfo:
            contrasts = {
                factors[code]: patsy.ContrastMatrix(matrix, [""] * matrix.shape[1])
                for code, matrix in part.contrasts.items()
            }
            return patsy.SubtermInfo([factors[c] for c in part.factors], contrasts, int(part.width))

        codings = OrderedDict(
            (patsy.Term([factors[code] for code in codes]), list(map(describe, parts)))
            for codes, parts in encoder.codings.items()
        )
        super().__init__(list(encoder.names), infos, codings)
        self.encoder = encoder

    def __call__(self, data: object) -> tuple[None, FloatArray]:
        """marginaleffects calls this if it can. Otherwise it would learn the formula afresh."""
        return None, self.encoder.transform(to_frame(data), {})[0]


def formulaic_terms(layout: Layout) -> SimpleNamespace:
    """As much of formulaic's ``ModelSpec`` as statsmodels reads when that is its engine."""
    from formulaic.parser.types import Factor, Term

    terms = {Term(map(Factor, term.factors or ["1"])): term for term in layout.terms}
    slices = {key: slice(term.columns.start, term.columns.stop) for key, term in terms.items()}
    by_name = {str(key): columns for key, columns in slices.items()}
    main = {key.factors[0]: term for key, term in terms.items() if term.contrast is not None}
    spec = SimpleNamespace(
        terms=list(terms),
        column_names=list(layout.names),
        term_slices=slices,
        get_slice=lambda term: by_name[str(term)],
        structure=[],
        encoder_state={key: (None, {"categories": term.levels}) for key, term in main.items()},
        factor_contrasts={
            key: SimpleNamespace(get_coding_matrix=lambda reduced_rank, term=term: term.contrast)
            for key, term in main.items()
        },
    )
    spec.model_spec = spec  # statsmodels looks there when this is not formulaic's own class.
    return spec
