"""A small panel that tests/pinned/fixest.R builds too."""

import numpy as np
import pandas as pd

import sm_biased as smb

SLOPES = ["x1", "x2", "x3"]
MODEL = "y ~ x1 + x2 + x3"


def panel():
    """Unbalanced, with singletons, and with workers and firms in two separate groups."""
    i = np.arange(1, 901)

    def wave(a):
        return np.sin(a * (i**2 % 1009) + a)

    d = pd.DataFrame({"worker": np.floor(np.sqrt(i) * 5).astype(int), "year": i * 7 % 11})
    d["firm"] = np.where(d.worker < 100, (d.worker + (wave(0.3) > 0.4)) % 12, 12 + i // 4 % 9)
    d["region"] = d.worker // 8
    d["x1"], d["x2"] = wave(1.1) + d.worker / 80, wave(2.3) + d.year / 9
    d["x3"], d["w"] = wave(3.7) * (1 + d.firm / 10), 1.2 + wave(4.1)
    noise = wave(5.9) * (1 + abs(d.x3))
    return d.assign(y=0.5 * d.x1 + 0.1 * d.x3 + np.sin(d.worker) + np.cos(d.firm) + noise)


PANEL = panel()
CORE = PANEL[PANEL.groupby("worker").y.transform("size") > 1]  # Without the singletons.


def absorbed(effects="worker + year", data=PANEL, slopes=MODEL, **options):
    return smb.BiasedRegression.from_formula(f"{slopes} | {effects}", data, **options)


def with_dummies(effects="worker + year", data=CORE, slopes=MODEL, **options):
    terms = (":".join(f"C({name})" for name in term.split(":")) for term in effects.split(" + "))
    return smb.BiasedRegression.from_formula(f"{slopes} + {' + '.join(terms)}", data, **options)
