BIN := .venv/bin
PYTHON_VERSION := $(file < .python-version)
UV_VERSION := 0.14.0
# uv finds or installs the interpreter. A machine without uv gets a private copy.
UV := $(or $(shell command -v uv),.uv/bin/uv)
COMPILE := $(UV) pip compile pyproject.toml --quiet --upgrade --no-header --no-annotate \
	--universal --python-version $(PYTHON_VERSION)

# Without bytecode, each Ray worker compiles Ray and PyTorch again, which takes several seconds.
INSTALL := $(UV) pip install --quiet --compile-bytecode --python .venv --editable .
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs lock

demo: .venv/.installed
	$(BIN)/cgl demo demo $(if $(PHOTOS),--photos "$(PHOTOS)")

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed
	$(BIN)/python -m cgl.config.reference > docs/configuration.md
	$(BIN)/python -m benchmarks.tables

lock: | $(UV)
	$(COMPILE) --output-file requirements/runtime.txt
	$(COMPILE) --extra dev --output-file requirements/dev.txt

# From /, because inside the checkout pyenv's python3 fails if it lacks .python-version's release.
.uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet uv==$(UV_VERSION)

# An environment of another Python version is replaced.
.venv/.python-$(PYTHON_VERSION): | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv
	touch $@

.venv/.installed: pyproject.toml requirements/runtime.txt .venv/.python-$(PYTHON_VERSION)
	$(INSTALL) --requirement requirements/runtime.txt
	touch $@

.venv/.installed-dev: pyproject.toml requirements/dev.txt .venv/.python-$(PYTHON_VERSION)
	$(INSTALL) --requirement requirements/dev.txt
	touch $@ .venv/.installed
