VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install serve demo test lint

install: $(INSTALLED)

# An environment of another Python is replaced.
$(BIN)/python$(VERSION):
	$(PYTHON) -m venv --clear .venv

$(INSTALLED): requirements.txt pyproject.toml | $(BIN)/python$(VERSION)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

serve: $(INSTALLED)
	$(BIN)/python -m openbook_tf.serve

demo: $(INSTALLED)
	$(BIN)/python -m knreader_tf.predict --input=examples/cloze.jsonl --facts=examples/facts.csv
	$(BIN)/python -m trian_tf.predict --input=examples/choice.jsonl --facts=examples/facts.csv
	$(BIN)/python -m knreader_tf.train --flagfile=flags/knreader/sample.cfg
	$(BIN)/python -m knreader_tf.predict --model=runs/knreader/sample --flagfile=flags/demo.cfg
	$(BIN)/python -m knreader_tf.explain --model=runs/knreader/sample --flagfile=flags/demo.cfg \
		--output=runs/demo.html
	$(BIN)/python -m knreader_tf.export --model=runs/knreader/sample --export_dir=exports/sample
	$(BIN)/python -m knreader_tf.predict --model=exports/sample --flagfile=flags/demo.cfg

test: $(INSTALLED)
	$(BIN)/python -m pytest --quiet --numprocesses=2 --dist=loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
