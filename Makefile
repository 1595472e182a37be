PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXTRAS := demo,logs,test
NODE_MODULES := $(if $(shell command -v npm),examples/node/node_modules)

.PHONY: demo test test-lowest test-newest bench gpu-wheels test-gpu bench-gpu install

demo: install
	$(BIN)/loftline demo $(ARGS)

test: install $(NODE_MODULES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -c 'from loftline.warming import warm_up; warm_up()'
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The suite with every dependency at its lower bound, and at the newest release allowed. Give the first the oldest
# Python that we claim as PYTHON, and the second the newest.
test-lowest test-newest: test-%: $(VENV)-%/installed $(NODE_MODULES)
	NUMBA_CACHE_DIR=$(abspath $(VENV)-$*)/kernels $(VENV)-$*/bin/pytest $(WARNINGS) $(ARGS)

# Old releases use what their own dependencies have since deprecated.
test-lowest: WARNINGS := -W ignore::DeprecationWarning

$(VENV)-lowest/installed $(VENV)-newest/installed: $(VENV)-%/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(if $(filter lowest,$*),$(PYTHON) .ci/lowest.py,true) > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --constraint $(@D)/constraints.txt --editable '.[$(EXTRAS)]'
	touch $@

# Run it on an otherwise idle machine. BENCH picks the modules, and ARGS=--quick only checks that they run.
BENCH ?= first_start evaluate dab learning fit density service scale accuracy avionics light_aircraft multirotor random_flights levels coverage closed_loop allocation mission hexacopter throws

bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	for name in $(BENCH); do $(BIN)/python -m benchmarks.$$name $(ARGS) || exit; done

# The GPU targets need no network. They run in $(PYTHON)'s own environment, which they leave as it is, with the wheels
# that gpu-wheels fetched in front of it. See docs/gpu.md.
GPU_PYTHON ?= 3.12
GPU_PLATFORMS ?= manylinux_2_28_x86_64 manylinux2014_x86_64
GPU_PACKAGES ?= numpy msgspec platformdirs threadpoolctl
GPU_WHEELS ?= dist/gpu-wheels
FROM_SOURCE = site=$$(mktemp -d) && trap 'rm -r "$$site"' EXIT && \
	$(if $(wildcard $(GPU_WHEELS)/*.whl),$(PYTHON) -m pip install --quiet --no-index --no-deps --no-compile \
	--no-cache-dir --disable-pip-version-check --target "$$site" $(GPU_WHEELS)/*.whl &&) \
	PYTHONPATH="$$site:core:.$${PYTHONPATH:+:$$PYTHONPATH}"

gpu-wheels:
	rm -f $(GPU_WHEELS)/*.whl
	$(PYTHON) -m pip download --quiet --no-deps --only-binary=:all: --constraint constraints.txt --dest $(GPU_WHEELS) \
		--python-version $(GPU_PYTHON) $(addprefix --platform ,$(GPU_PLATFORMS)) $(GPU_PACKAGES)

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
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@
