# Every target installs what it needs into .env/ first. `make help` lists them.

SHELL := bash
BUILD ?= build/dev
# Further arguments for cmake, pytest, scripts/lint.py, tests/fuzz/run.py and bench/run.py.
CMAKE_ARGS ?=
PYTEST_ARGS ?=
LINT_ARGS ?=
FUZZ_ARGS ?=
BENCH_ARGS ?=

TOOLS := . scripts/env.sh &&
BUILT := $(TOOLS) export PATH="$(abspath $(BUILD)):$$PATH" PYTHONPATH="$(abspath $(BUILD))/python" &&
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -DCMAKE_UNITY_BUILD=ON -DHEADRACE_TESTS=ON \
	$(CMAKE_ARGS)
CTEST := ctest --output-on-failure --no-tests=error

# Under ASan, clang builds in two thirds of GCC's time. Where it is absent, CMake chooses.
WITH_CLANG := CXX="$$(command -v clang++-22)"
comma := ,
# $(call sanitized,FOLDER,SANITIZERS,ENVIRONMENT)
sanitized = $(TOOLS) $(3) $(CONFIGURE) -B $(1) -DHEADRACE_SANITIZE=$(2) \
	&& cmake --build $(1) --target tests/all && $(CTEST) --test-dir $(1) --parallel 2

.NOTPARALLEL:
.PHONY: help tools setup configure build demo test xarray-test zarr-test lint asan tsan fuzz wheel \
	install-check windows windows-test check-all bench clean

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F '|' '{ printf "make %-15s%s\n", $$1, $$2 }'

tools:
	@scripts/setup.sh

setup: ## install the compiler, the libraries, the test tools and the test servers
	@scripts/setup.sh --servers

configure: tools
	$(TOOLS) $(CONFIGURE) -B $(BUILD) -DHEADRACE_PYTHON=ON

build: configure ## build the library, the command, the Python package and the tests
	$(TOOLS) cmake --build $(BUILD)

demo: configure ## convert a volume several times larger than the memory limit
	$(TOOLS) cmake --build $(BUILD) --target headrace_cli
	$(BUILT) python bench/demo.py

test: setup build ## run the C++ and the Python tests
	$(BUILT) $(CTEST) --test-dir $(BUILD) --parallel 2
	$(BUILT) python -m pytest tests --numprocesses 2 $(PYTEST_ARGS)

xarray-test: build ## run xarray's own backend tests with engine="headrace" as the reader
	$(BUILT) python -m pytest tests/xarray_suite/suite.py --numprocesses 2 $(PYTEST_ARGS)

zarr-test: build ## run zarr-python's and xarray's own tests with headrace.zarr.Pipeline
	$(BUILT) python tests/zarr_suite/run.py $(PYTEST_ARGS)

lint: configure ## run clang-format, clang-tidy, ruff and mypy
	$(TOOLS) python scripts/lint.py --build $(BUILD) $(LINT_ARGS)

asan: setup ## run the C++ tests under AddressSanitizer and UndefinedBehaviorSanitizer
	$(call sanitized,build/asan,address$(comma)undefined,$(WITH_CLANG))

tsan: setup ## run the C++ tests under ThreadSanitizer
	$(call sanitized,build/tsan,thread)

fuzz: tools ## run each fuzz target briefly, seeded; FUZZ_ARGS=--help for choices
	$(TOOLS) $(CONFIGURE) -B build/fuzz -DCMAKE_CXX_COMPILER="$$(command -v clang++-22 clang++ | head -1)" \
		-DHEADRACE_TESTS=OFF -DHEADRACE_FUZZ=ON -DHEADRACE_SANITIZE=address,undefined
	$(TOOLS) cmake --build build/fuzz --target tests/fuzz/all
	$(TOOLS) python tests/fuzz/run.py build/fuzz $(FUZZ_ARGS)

wheel: ## build the self-contained Linux wheels in dist/, from conda-forge's libraries
	scripts/wheel.sh

install-check: build ## check pip from git with conda-forge and with Debian, the wheels, and cmake --install
	scripts/install-check.sh $(BUILD)

windows: tools ## cross-build dist/windows/: the wheel, headrace.exe, and the C and C++ libraries
	scripts/windows-setup.sh
	scripts/windows.sh build $(CMAKE_ARGS)

windows-test: setup ## that, then test the installed wheel, headrace.exe and the libraries under Wine
	scripts/windows-setup.sh --wine
	scripts/windows.sh test $(CMAKE_ARGS)

check-all: ## all that .ci/run checks, then xarray-test, zarr-test, tsan, fuzz, install-check and windows-test
	.ci/run
	$(MAKE) xarray-test zarr-test tsan fuzz install-check windows-test CMAKE_ARGS=-DHEADRACE_WERROR=ON

bench: setup build wheel ## compare the wheel with the peers, into docs/performance.md; BENCH_ARGS=--help for choices
	@scripts/setup.sh --peers
	rm -rf build/bench/wheel
	$(TOOLS) python -m pip install --quiet --no-index --no-deps --ignore-installed --no-warn-script-location \
		--prefix build/bench/wheel "$$(ls -t dist/headrace-*-abi3-manylinux*.whl | head -1)"
	$(TOOLS) PATH="$$PWD/build/bench/wheel/bin:$$PATH" \
		PYTHONPATH="$$(echo "$$PWD"/build/bench/wheel/lib/python3*/site-packages)" \
		python bench/run.py --other-build $(BUILD) $(BENCH_ARGS)

clean: ## remove what was built, and the benchmarks' inputs; .env/ stays
	rm -rf build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache
