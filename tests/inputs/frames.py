"""A small panel with a column of each kind, and short ways to fit it."""

import pickle

import numpy as np
import pandas as pd

import sm_biased as smb


def make_panel(seed=0, firms=8, years=10):
    rng, count = np.random.default_rng(seed), firms * years
    data = pd.DataFrame(rng.normal(size=(count, 2)), columns=["x", "z"])
    data["firm"] = np.repeat([f"firm {number}" for number in range(firms)], years)
    data["year"] = np.tile(2000 + np.arange(years), firms)
    data["g"], data["i"] = rng.choice(list("abc"), count), rng.integers(1, 4, count)
    data["hi"], data["old"] = rng.random(count) < 0.5, rng.random(count) < 0.4
    data["y"] = data.x + data.i + data.hi * data.z + rng.normal(size=count)
    return data


PANEL = make_panel()


def fit(formula, data=PANEL, names=None, **options):
    model = smb.BiasedRegression.from_formula(formula, data, eval_env=names or {}, **options)
    return model.fit({})


def statistics(formula, data=PANEL, names=None, **options):
    return smb.SufficientStats.from_formula(formula, data, eval_env=names or {}, **options)


def reloaded(saveable):
    return pickle.loads(pickle.dumps(saveable))
