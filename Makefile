# `make demo` and `make test` do all of their own set-up.

BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --dist loadfile
PACKAGES := emu/host-packages.txt

.PHONY: demo setup test test-long lint format python
.NOTPARALLEL:

demo: setup
	rm -rf runs/demo
	$(BIN)/coldbench run hypnoguard cold-boot --out runs/demo
	$(BIN)/coldbench report runs/demo

setup: python
	$(BIN)/coldbench setup

test test-long lint format: PACKAGES += ci/packages.txt
test test-long lint format: EXTRAS := --all-extras

test: setup
	$(PYTEST)

test-long: setup
	$(PYTEST) -m long

C_FILES = $(shell git ls-files '*.c' '*.h')

lint: python
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python ci/compile-scanner
	@clang-format --dry-run -Werror $(C_FILES) && echo "clang-format: no differences"

format: python
	$(BIN)/ruff format .
	clang-format -i $(C_FILES)

python:
	ci/install-packages $(PACKAGES)
	test -x $(BIN)/uv || { python3 -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(BIN)/uv sync --quiet --locked --inexact $(or $(EXTRAS),--no-dev --extra report)
