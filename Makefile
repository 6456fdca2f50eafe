PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint install

demo: install demo/bay.mp4
	$(BIN)/pano-batch run demo/bay.mp4 --every 2 -d demo/dataset
	$(BIN)/pano-batch export -d demo/dataset --output demo/crops
	$(BIN)/pano-batch reel -d demo/dataset --size 1280
	$(BIN)/pano-batch report -d demo/dataset

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@

demo/bay.mp4: examples/demo_clip.py | install
	$(BIN)/python examples/demo_clip.py $@
