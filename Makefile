# Every target sets up what it needs. To use an environment that already has Sherpa, pass VENV=its/folder.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint xspec-test benchmark build-tools mpi

demo: $(VENV)/.bxa-plus
	$(BIN)/bxa-plus demo

test: lint
	$(BIN)/python -m pytest -n 2 $(TESTS)

lint: $(VENV)/.bxa-plus-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two need a VENV whose Sherpa has the XSPEC models. The benchmark needs BXA and BXA_PLUS_TEST_DATA too.
xspec-test: $(VENV)/.bxa-plus-test
	$(BIN)/python -c "import sherpa.astro.xspec"
	$(BIN)/python -m pytest -n 2 -m xspec

benchmark: $(VENV)/.bxa-plus
	$(BIN)/python -m tests.benchmarks.speed

# PyPI's Sherpa is built from source.
build-tools:
	@if ! { command -v bison && command -v flex && echo '#include <fftw3.h>' | c++ -E -x c++ -; } >/dev/null 2>&1; then \
		if command -v apt-get >/dev/null; then \
			$(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq g++ bison flex libfftw3-dev; \
		else \
			echo "If Sherpa's build fails, install a C++ compiler, bison, flex and FFTW's headers."; \
		fi; \
	fi

# Without MPI, its tests are skipped.
mpi:
	@if ! command -v mpiexec >/dev/null && command -v apt-get >/dev/null; then \
		$(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq openmpi-bin libopenmpi-dev; \
	fi

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.bxa-plus: pyproject.toml | $(BIN)/python build-tools
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.bxa-plus-test: pyproject.toml | $(BIN)/python build-tools mpi
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	touch $@
