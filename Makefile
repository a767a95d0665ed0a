PYTHON ?= python3
BIN := .venv/bin
# `make test CONSTRAINTS=` installs the newest releases that requirements.txt allows.
CONSTRAINTS ?= constraints.txt
PIP_INSTALL := $(BIN)/pip install $(if $(CONSTRAINTS),-c $(CONSTRAINTS))
DEPENDENCY_FILES := requirements.txt pyproject.toml $(CONSTRAINTS)

.PHONY: run test bench load docs constraints

run: .venv/.app
	$(BIN)/python app.py $(ARGS)

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest $(ARGS)

bench: .venv/.bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

load: .venv/.dev
	$(BIN)/python -m benchmarks.load $(ARGS)

docs: .venv/.dev
	$(BIN)/python -m tests.support.cli_reference

# Record the installed versions. PyTorch, and the packages that each of its builds pins, stay free.
constraints:
	{ echo "# The tested versions, written by \`make constraints\`. torch and torchvision stay ranges."; \
		$(BIN)/pip freeze --exclude-editable \
		| grep -viE '^(torch=|torchvision=|triton=|sympy=|mpmath=|nvidia-|cuda-)'; } > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.app: $(DEPENDENCY_FILES) | $(BIN)/python
	$(PIP_INSTALL) -e .
	touch $@

.venv/.dev: $(DEPENDENCY_FILES) | $(BIN)/python
	$(PIP_INSTALL) -e ".[train,dev]"
	command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update && apt-get install -y chromium; } \
		|| $(BIN)/playwright install chromium
	touch $@ .venv/.app

.venv/.bench: .venv/.dev
	$(PIP_INSTALL) -e ".[bench]"
	touch $@
