# Each target sets up all that it needs, in .venv. PYTHON chooses the interpreter, and ARGS is
# passed on to pytest or to the benchmark.
PYTHON ?= python3
VENV := .venv
RUN := $(VENV)/bin/python
CYTHON := $(shell find pywarp/_cpu -name '*.pyx' -o -name '*.pxd')
KERNELS := $(CYTHON) $(shell find pywarp -name '*.h' -o -name '*.cpp')
# Without bytecode, each of the tests' many processes would compile PyTorch and SciPy anew.
unexport PYTHONDONTWRITEBYTECODE
needs = $(foreach name,$(1),$(VENV)/.$(name))

.PHONY: build demo test test-cuda sanitize fuzz mutate lint docs benchmark sweep clean
.NOTPARALLEL:
.SECONDARY:

build: $(VENV)/.built

demo: build $(call needs,examples)
	$(RUN) examples/demo.py

test: build $(call needs,test peers adapters docs)
	$(RUN) -m pytest -n auto --maxprocesses 4 $(ARGS)

test-cuda: build $(call needs,test peers cuda)
	PYTHON=$(abspath $(RUN)) bash tests/cuda/run.sh $(ARGS)

sanitize: $(call needs,build test)
	PYTHON=$(abspath $(RUN)) bash scripts/sanitize.sh $(ARGS)

fuzz: build $(call needs,test peers)
	$(RUN) -m tests.fuzz --calls 100000 $(ARGS)

mutate: build $(call needs,test peers adapters)
	$(RUN) -m tests.mutate $(ARGS)

lint: build $(call needs,lint peers adapters)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	PATH=$(VENV)/bin:$$PATH cython-lint $(CYTHON)
	find pywarp tests -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh' \
		| xargs $(VENV)/bin/clang-format --dry-run --Werror

docs: build $(call needs,docs)
	$(VENV)/bin/mkdocs build --strict

# The peers need another PyTorch than the tests, and so an environment of their own.
benchmark: build .venv-benchmarks/.ready
	.venv-benchmarks/bin/python -m benchmarks.race $(ARGS)

sweep: build .venv-benchmarks/.ready
	.venv-benchmarks/bin/python -m benchmarks.sweep $(ARGS)

clean:
	rm -rf build dist site wheelhouse *.egg-info $(VENV)/.built
	find pywarp -name '*.so' -delete

$(RUN):
	$(PYTHON) -m venv $(VENV)

$(VENV)/.%: requirements/%.txt | $(RUN)
	$(RUN) -m pip install --quiet --no-compile -r $<
	@touch $@

$(VENV)/.built: $(KERNELS) setup.py pyproject.toml $(call needs,build)
	@echo "Compiling pywarp. This takes a few minutes."
	$(RUN) -m pip install --quiet --no-build-isolation --no-deps -e .
	@touch $@

.venv-benchmarks/.ready: requirements/benchmarks.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -r $<
	@touch $@
