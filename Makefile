PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test bench test-gpu bench-gpu install

demo: install
	$(BIN)/loftline demo $(ARGS)

test: install $(if $(shell command -v npm),examples/node/node_modules)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

# Run it on an otherwise idle machine. BENCH picks the modules, and ARGS=--quick only checks that they run.
BENCH ?= evaluate dab learning fit density service scale accuracy levels coverage closed_loop

bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	for name in $(BENCH); do $(BIN)/python -m benchmarks.$$name $(ARGS) || exit; done

# These two install nothing: they run in $(PYTHON)'s own environment. See docs/gpu.md.
FROM_SOURCE := PYTHONPATH=core:.:tests/cuda/bare$${PYTHONPATH:+:$$PYTHONPATH}

test-gpu:
	$(FROM_SOURCE) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(UNDER) $(PYTHON) -m pytest \
		--confcutdir=tests/cuda/device -o python_files='check_*.py' tests/cuda/device $(ARGS)

bench-gpu:
	$(FROM_SOURCE) $(PYTHON) -m benchmarks.gpu $(ARGS)

examples/node/node_modules: examples/node/package.json
	cd examples/node && npm install --no-package-lock --no-audit --no-fund --silent
	touch $@

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[demo,logs,test]'
	touch $@
