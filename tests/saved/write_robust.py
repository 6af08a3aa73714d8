"""Writes a fit under each robust covariance, and the intervals that the writing version printed."""

import json
import sys
from pathlib import Path

import statsmodels.api as sm

import sm_biased as smb
from sm_biased.storage.archive import FORMAT_VERSION

PANEL = sm.datasets.grunfeld.load_pandas().data.query("year < 1943")
FORMULA = "invest ~ value + capital + I(firm == 'IBM')"
COVARIANCES = {
    "HC3": ("HC3", None),
    "cluster": ("cluster", {"groups": "year"}),
    "two-way": ("cluster", {"groups": ["firm", "year"]}),
    "CR2": ("CR2", {"groups": "firm"}),
    "CR3": ("CR3", {"groups": "firm"}),
    "HAC": ("HAC", None),
    "groupsum": ("hac-groupsum", {"time": "year", "groups": "firm"}),
}
COLUMNS = ["estimate", "std_err", "pvalue", "lower", "upper"]

if __name__ == "__main__":
    folder, printed = Path(sys.argv[1]), {}
    model = smb.BiasedRegression.from_formula(FORMULA, PANEL, weights="value")
    for name, (cov_type, keywords) in COVARIANCES.items():
        result = model.fit(restriction="capital = 0", cov_type=cov_type, cov_kwds=keywords)
        for suffix in ("", "-rowless"):
            if suffix:
                result.remove_data()
            with (folder / f"{name}{suffix}-{FORMAT_VERSION}.smb").open("xb") as file:
                result.save(file)
        printed[name] = result.tidy()[COLUMNS].to_numpy().tolist()
    (folder / f"printed-{FORMAT_VERSION}.json").write_text(json.dumps(printed) + "\n")
