# Each target builds the virtual environment that it needs.
PYTHON ?= python3

.PHONY: demo test test-oldest lint docs bench clean

.venv-%/ready: setup.cfg
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable $(INSTALL_$*)
	touch $@

INSTALL_demo = .
INSTALL_dev = ".[test,lint,docs]"
INSTALL_oldest = ".[test]" "statsmodels==0.14.*" "pandas==2.*" "polars==1.*"

demo: .venv-demo/ready
	@.venv-demo/bin/python examples/demo.py

test: .venv-dev/ready
	.venv-dev/bin/python -m pytest --numprocesses auto

test-oldest: .venv-oldest/ready
	.venv-oldest/bin/python -m pytest --numprocesses auto

lint: .venv-dev/ready
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

docs: .venv-dev/ready
	.venv-dev/bin/python -m sphinx -W --keep-going -q -b html docs docs/_build

bench: .venv-dev/ready
	.venv-dev/bin/python benchmarks/run.py

clean:
	rm -rf .venv-* build docs/_build docs/generated
