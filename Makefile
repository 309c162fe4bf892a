PYTHON ?= python$(shell cat .python-version)
INSTALL = .venv/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e
INPUTS = pyproject.toml constraints.txt

.PHONY: demo test lint install

demo: install
	.venv/bin/dirichlet-stream demo $(ARGS)

# The tests mostly wait for other processes, so more of them than cores can run at once.
test: .venv/test.installed
	.venv/bin/pytest -n 4 --dist loadfile $(ARGS)

lint: .venv/lint.installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

install: .venv/installed

.venv/installed: $(INPUTS)
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/%.installed: .venv/installed
	$(INSTALL) '.[$*]'
	touch $@
