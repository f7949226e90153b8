# Sets up a Python environment with the build tools in .venv, and builds in build/.

PYTHON ?= python3
CMAKE_OPTIONS ?=
CTEST_OPTIONS ?=

# One architecture keeps the build short: this machine's GPU's, or else the H100's.
GPU_CAPABILITY := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -m1 -E '^([89]|[1-9][0-9])\.')
CUDA_ARCHITECTURES ?= $(or $(subst .,,$(GPU_CAPABILITY)),90)

TOOLS := $(CURDIR)/.venv/bin
export PATH := $(TOOLS):$(PATH)
CONFIGURE = $(TOOLS)/cmake -B build -G Ninja --log-level=WARNING -DORTHON_DEVELOPER=ON -DPython_EXECUTABLE=$(TOOLS)/python \
    -DCMAKE_CUDA_ARCHITECTURES="$(CUDA_ARCHITECTURES)" $(CMAKE_OPTIONS)

.PHONY: demo test bench clean

demo: .venv/installed
	$(CONFIGURE)
	$(TOOLS)/cmake --build build --target orthon-demo orthon-tune
	build/orthon-demo

test: .venv/installed
	$(CONFIGURE) -DORTHON_PYTHON=ON
	$(TOOLS)/cmake --build build
	$(TOOLS)/ctest --test-dir build --output-on-failure --parallel $$(nproc) $(CTEST_OPTIONS)

bench: .venv/installed
	$(CONFIGURE)
	$(TOOLS)/cmake --build build --target orthon-bench
	build/orthon-bench --no-errors < bench/cases.tsv

clean:
	rm -rf build

.venv/installed: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(TOOLS)/python -m pip install --quiet --no-compile -r $<
	touch $@
