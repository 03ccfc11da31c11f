# Each target first installs what it needs and is missing; see scripts/setup.sh.

PYTHON_BIN := build/venv/bin/python
JOBS ?= $(shell nproc)
# CI services set CI=true.
WERROR := -DPOOLKIT_WARNINGS_AS_ERRORS=$(if $(filter true,$(CI)),ON,OFF)
# With ccache, the installation test finds the library compiled already.
LAUNCHER = -DCMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache)
export CCACHE_DIR ?= $(CURDIR)/build/ccache
# Python gives pip's compilers a locale of its own, which ccache would count as a difference.
export CCACHE_SLOPPINESS ?= locale
CONFIGURE = cmake --log-level=WARNING $(WERROR) $(LAUNCHER) --preset
CTEST = ctest -j $(JOBS) --output-on-failure --no-tests=error --test-dir

.NOTPARALLEL:
.PHONY: all configure demo test test-frameworks test-install test-full bench lint format clean

all: configure
	cmake --build --preset dev -j $(JOBS)

configure:
	@scripts/setup.sh build
	@$(CONFIGURE) dev >/dev/null

demo: configure
	@scripts/setup.sh demo
	cmake --build --preset dev -j $(JOBS) --target _core poolkit_example
	@$(PYTHON_BIN) examples/demo.py --output build/demo.png $${IMAGE:+"$$IMAGE"}
	@build/dev/examples/poolkit_example

test: all
	@scripts/setup.sh test
	$(CTEST) build/dev
	$(CONFIGURE) asan >/dev/null
	cmake --build --preset asan -j $(JOBS)
	POOLKIT_TEST_SCALE=0.3 $(CTEST) build/asan
	$(PYTHON_BIN) -m pytest

# One process for each framework, since they disturb one another.
test-frameworks: all
	@scripts/setup.sh test demo frameworks
	ls tests/frameworks/test_*.py | xargs -P $(JOBS) -n 1 $(PYTHON_BIN) -m pytest -p no:cacheprovider

# The compiler goes by the name that CMake finds, not by Python's, or ccache would see two.
test-install: configure
	CXX="$${CXX:-c++}" CMAKE_ARGS="$(WERROR) $(LAUNCHER)" scripts/test_install.sh

test-full: test test-frameworks test-install
	POOLKIT_TEST_SCALE=20 POOLKIT_TEST_HUGE=1 $(CTEST) build/dev
	set -e; for preset in asan-all tsan; do \
	  $(CONFIGURE) $$preset >/dev/null; \
	  cmake --build --preset $$preset -j $(JOBS); \
	  POOLKIT_TEST_SCALE=0.3 $(CTEST) build/$$preset; \
	done

bench:
	@scripts/setup.sh build frameworks onednn xnnpack
	@$(MAKE) --no-print-directory all
	@LD_LIBRARY_PATH=$(CURDIR)/build/onednn/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH} \
	  $(PYTHON_BIN) bench/compare.py $(ARGS)

lint: configure
	@scripts/setup.sh lint
	scripts/lint.sh

format:
	@scripts/setup.sh build lint
	scripts/lint.sh --format

clean:
	rm -rf build
