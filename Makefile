# Needs Python 3.14 or later and make. Everything is installed into $(VENV).
# 3.14 is preferred, because every extra has a build for it.

VENV ?= .venv
PYTHON ?= $(shell for python in python3.14 python3 python3.15 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null && echo $$python && break; done)
INSTALL = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable

# $(call show,ARGUMENTS) prints a command as a user would type it, then runs it.
show = @printf '\n$$ %s\n' 'schemaplanner $(1) --from examples/sources'; \
	$(VENV)/bin/schemaplanner $(1) --from examples/sources

.PHONY: demo test lint

demo: $(VENV)/.base
	$(call show,list --summary)
	$(call show,plan "get the status and total of order 1042")
	$(call show,plan "refund order 977 and close ticket 88" --max-calls 2)
	$(call show,search "where is the parcel for order 1042" -k 3)
	$(call show,search "play some jazz" -k 3)
	@printf '\nTry your own: %s\n' '$(VENV)/bin/schemaplanner explore --from examples/sources'

test: $(VENV)/.dev
	$(VENV)/bin/python -m pytest -n auto $(ARGS)

lint: $(VENV)/.dev
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy

$(VENV)/.created:
	@test -n "$(PYTHON)" || { echo "Python 3.14 or later was not found; run make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.base: pyproject.toml $(VENV)/.created
	$(INSTALL) .
	@touch $@

$(VENV)/.dev: pyproject.toml $(VENV)/.created
	$(INSTALL) ".[dev]"
	@touch $@ $(VENV)/.base
