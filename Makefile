PYTHON ?= python3
BIN := .venv/bin
# The pinned torch has no build for Python 3.15, which gets the newest versions instead.
PINS = $(shell $(BIN)/python -c 'import sys; print("-c constraints.txt" * (sys.version_info < (3, 15)))')
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check $(PINS)

.PHONY: verify test test-processes proofs lint bench wheel-check

verify: .venv/.installed
	$(BIN)/ropeproof verify

test: .venv/.extra-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

test-processes: .venv/.extra-test
	$(BIN)/pytest -n auto --maxprocesses 4 -m processes

# Needs Coq: apt-get install --no-install-recommends coq libcoq-interval
proofs: .venv/.extra-test
	$(BIN)/ropeproof check-proof
	$(BIN)/pytest -m coq tests/verify/coq tests/released

# ONLY="NAME NAME:CASE" picks benchmarks or studies. With none, every timing benchmark runs.
bench: .venv/.extra-test
	$(BIN)/python -m benchmarks $(ONLY)

# mypy and import-linter cannot follow an editable install, so they read a tree of links.
lint: .venv/.extra-lint .venv/.extra-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/linked/ropeproof
	ln -sf ../../../theory ../../../constructions ../../../verify ../../../verify/front_door/__init__.py build/linked/ropeproof/
	MYPYPATH=build/linked $(BIN)/mypy
	PYTHONPATH=build/linked $(BIN)/lint-imports

wheel-check:
	PYTHON=$(PYTHON) bash .ci/check-wheel

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/.extra-%: .venv/.installed
	$(INSTALL) -e ".[$*]"
	touch $@
