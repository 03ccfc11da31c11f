# Each target first installs what it needs and is missing; see scripts/setup.sh.

PYTHON_BIN := build/venv/bin/python
JOBS ?= $(shell nproc)
# CI services set CI=true.
WERROR := -DPOOLKIT_WARNINGS_AS_ERRORS=$(if $(filter true,$(CI)),ON,OFF)
# ON, OFF, or AUTO for if there is nvcc.
POOLKIT_CUDA ?= AUTO
# scripts/setup.sh installs this one only if the machine's own is missing or too old.
OWN_NVCC := $(wildcard $(CURDIR)/build/nvcc/nvidia/cu13/bin/nvcc)
ifneq ($(OWN_NVCC),)
export CUDACXX := $(OWN_NVCC)
endif

# With ccache, the installation tests find the library compiled already, wherever its source lies.
LAUNCHER = -DCMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache)
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_DIR ?= $(CURDIR)/build/ccache
# Python gives pip's compilers a locale of its own, which ccache would count as a difference. The
# other two let it store what uses a precompiled header.
export CCACHE_SLOPPINESS ?= locale,pch_defines,time_macros
# A miss then costs no extra run of the preprocessor.
export CCACHE_DEPEND ?= 1

CONFIGURE = cmake --log-level=WARNING $(WERROR) $(LAUNCHER) -DPOOLKIT_PRECOMPILE_HEADERS=ON --preset
CTEST = ctest -j $(JOBS) --output-on-failure --no-tests=error --test-dir

# How many times the usual number of random cases a run has. SCALE on the command line overrides it.
at_scale = POOLKIT_TEST_SCALE=$(or $(SCALE),$(1))

# Builds and tests a preset. The second argument is the tests' scale.
define test_preset
$(CONFIGURE) $(1) >/dev/null
cmake --build --preset $(1) -j $(JOBS)
$(call at_scale,$(2)) $(CTEST) build/$(1)
endef

# The compiler goes by the name that CMake finds, not by Python's, or ccache would see two.
with_build_settings = CXX="$${CXX:-c++}" \
  CMAKE_ARGS="$(WERROR) $(LAUNCHER) -DPOOLKIT_CUDA=$(POOLKIT_CUDA) $(1)"
# As in the dev preset, whose objects then serve.
DEV_TARGETS := -DPOOLKIT_HOST_TARGETS=2 -DPOOLKIT_CUDA_MACHINE_CODE=90

.NOTPARALLEL:
.PHONY: all all-with-cuda configure demo wheel bench bench-tables bench-frameworks lint format
.PHONY: test test-cpp test-sanitized test-python test-frameworks test-install test-full fuzz clean
.PHONY: test-long test-huge test-threads test-compilers test-aarch64 test-sources test-xarray
.PHONY: test-wheels test-macos test-windows
.PHONY: gpu-configure gpu-bundle gpu-bundle-quick gpu-check

all: configure
	cmake --build --preset dev -j $(JOBS)

configure:
	@scripts/setup.sh build
	@$(CONFIGURE) dev -DPOOLKIT_CUDA=$(POOLKIT_CUDA) >/dev/null

demo:
	@scripts/setup.sh build demo
	@$(CONFIGURE) demo >/dev/null
	cmake --build --preset demo -j $(JOBS) --target _core poolkit_example
	@PYTHONPATH=build/demo/python $(PYTHON_BIN) examples/demo.py --output build/demo.png \
	  $${IMAGE:+"$$IMAGE"}
	@build/demo/examples/poolkit_example

test: test-cpp test-sanitized test-python

# The tests insist on CUDA. A make of its own sees an nvcc that has only now been installed.
all-with-cuda:
	@scripts/setup.sh build nvcc
	@$(MAKE) --no-print-directory all POOLKIT_CUDA=ON

test-cpp: all-with-cuda
	$(CTEST) build/dev

# Without Clang there are no fuzzers, but GCC has the sanitizers too.
ASAN = $$([ -x build/clang-bin/clang++ ] && echo asan || echo asan-gcc)

test-sanitized:
	@scripts/setup.sh build
	@scripts/setup.sh clang || echo "make: so GCC's sanitizers stand in, and no fuzzer runs"
	$(call test_preset,$(ASAN),0.3)

test-python: all-with-cuda
	@scripts/setup.sh test
	$(PYTHON_BIN) -m pytest

# One process for each folder, since frameworks disturb one another. The longest start first.
SLOWEST_TESTS := tests/frameworks/with_jax tests/frameworks/with_torch
FRAMEWORK_TESTS := $(SLOWEST_TESTS) $(filter-out $(SLOWEST_TESTS),$(wildcard tests/frameworks/with_*))

test-frameworks: all
	@scripts/setup.sh test demo frameworks
	echo $(FRAMEWORK_TESTS) | xargs -P $(JOBS) -n 1 $(PYTHON_BIN) -m pytest -p no:cacheprovider

# The last is built on the stable ABI.
WHEEL_PYTHONS := 3.10 3.11 3.12
NEWEST_PYTHON := 3.15

wheel test-wheels: POOLKIT_CUDA = OFF
wheel:
	@scripts/setup.sh build wheel manylinux $(WHEEL_PYTHONS:%=python%)
	$(call with_build_settings) scripts/wheel.sh dist $(WHEEL_PYTHONS)

test-wheels: wheel
	@scripts/setup.sh python$(NEWEST_PYTHON)
	tests/install/wheels.sh dist $(WHEEL_PYTHONS) $(NEWEST_PYTHON)

test-install: all
	@scripts/setup.sh wheel
	$(call with_build_settings,$(DEV_TARGETS)) tests/install/run.sh package sdist

test-full: test test-frameworks test-install test-sources test-long test-huge test-threads \
  test-xarray test-wheels test-compilers test-aarch64 test-macos test-windows
	@scripts/setup.sh lint
	$(PYTHON_BIN) scripts/tidy.py --deep build/dev

test-sources: all
	@scripts/setup.sh wheel
	$(call with_build_settings) tests/install/run.sh subdirectory git

test-long: all-with-cuda
	@scripts/setup.sh clang
	$(call at_scale,20) $(CTEST) build/dev
	$(call test_preset,asan,1)

# These would not fit in memory side by side.
test-huge: all-with-cuda
	POOLKIT_TEST_HUGE=1 $(CTEST) build/dev -j 1 -R '^Huge\.|MoreThanTwoToThe31|AnAxisOf16777217'
	@scripts/setup.sh test
	POOLKIT_TEST_HUGE=1 $(PYTHON_BIN) -m pytest tests/python/arrays/test_dask_distributed.py

test-xarray: all
	@scripts/setup.sh test
	$(PYTHON_BIN) tests/frameworks/with_scipy_and_xarray/host_suites.py xarray

test-threads:
	@scripts/setup.sh build
	$(call test_preset,tsan,0.3)

test-compilers:
	@scripts/setup.sh build clang highway
	$(call test_preset,clang,1)
	$(call test_preset,asan-all,1)

test-aarch64:
	@scripts/setup.sh build aarch64
	$(call test_preset,aarch64,0.3)

# It is only compiled and linked.
test-macos:
	@scripts/setup.sh build zig
	$(CONFIGURE) macos >/dev/null
	cmake --build --preset macos -j $(JOBS)

WINE = WINEDEBUG=-all WINEPREFIX=$(CURDIR)/build/wine WINEPATH=$(CURDIR)/build/windows/src wine

# The examples check their own results.
test-windows:
	@scripts/setup.sh build zig wine
	$(CONFIGURE) windows >/dev/null
	cmake --build --preset windows -j $(JOBS)
	for example in build/windows/examples/*.exe; do $(WINE) $$example || exit; done

FUZZERS ?= plan_and_run problem_string graph
FUZZ_SECONDS ?= 600

fuzz:
	@scripts/setup.sh build clang
	@$(CONFIGURE) asan >/dev/null
	cmake --build --preset asan -j $(JOBS) --target $(FUZZERS:%=poolkit_fuzz_%)
	printf '%s\n' $(FUZZERS) | CORPUS=build/corpus xargs -P $(JOBS) -I % \
	  scripts/fuzz.sh build/asan % -max_total_time=$(FUZZ_SECONDS)

WITH_ONEDNN = LD_LIBRARY_PATH=$(CURDIR)/build/onednn/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}
IF_TWO_CORES = [ $$(nproc) -lt 2 ] ||

# With ARGS, only compare.py runs.
bench:
	@scripts/setup.sh build frameworks onednn xnnpack openvino imaging chart
	@$(MAKE) --no-print-directory all
ifdef ARGS
	@$(WITH_ONEDNN) $(PYTHON_BIN) bench/compare.py $(ARGS)
else
	@bash -o pipefail -c '$(MAKE) --no-print-directory bench-tables | tee build/bench.md'
endif

bench-tables:
	@$(WITH_ONEDNN) $(PYTHON_BIN) bench/compare.py --chart build/layers.svg
	@$(PYTHON_BIN) bench/scaling.py
	@$(PYTHON_BIN) bench/sweep.py
	@$(IF_TWO_CORES) $(WITH_ONEDNN) $(PYTHON_BIN) bench/compare.py --threads 2 \
	  --tables layers others training pictures half
	@$(IF_TWO_CORES) $(PYTHON_BIN) bench/scaling.py --threads 2 --tables wide
	@$(IF_TWO_CORES) $(PYTHON_BIN) bench/sweep.py --threads 2
	@$(PYTHON_BIN) bench/adapters.py
	@$(PYTHON_BIN) bench/torch_calls.py
	@$(PYTHON_BIN) bench/filter_adapters.py

bench-frameworks:
	@scripts/setup.sh build frameworks
	@$(MAKE) --no-print-directory all
	@$(PYTHON_BIN) bench/adapters.py $(ARGS)

# The GPU machine's Python, and its GPU's compute capability.
GPU_PYTHON ?= 3.12
GPU_MACHINE_CODE ?= 90
GPU_BUILD = build/gpu-$(GPU_PYTHON)

gpu-configure:
	@$(CONFIGURE) dev -B $(GPU_BUILD) -DPOOLKIT_CUDA=ON -DPOOLKIT_CUDA_MACHINE_CODE=$(GPU_MACHINE_CODE) \
	  -DPython_EXECUTABLE=$(CURDIR)/build/python$(GPU_PYTHON)/bin/python >/dev/null

gpu-bundle-quick:
	@scripts/setup.sh build nvcc python$(GPU_PYTHON)
	@$(MAKE) --no-print-directory gpu-configure GPU_PYTHON=$(GPU_PYTHON)
	cmake --build $(GPU_BUILD) -j $(JOBS) --target poolkit_cuda_kernels
	scripts/gpu_bundle.sh $(GPU_BUILD) build/gpu-bundle-quick quick

gpu-bundle: gpu-bundle-quick
	cmake --build $(GPU_BUILD) -j $(JOBS) \
	  --target poolkit_gpu_tests poolkit_isolation poolkit_c_tests _core poolkit_xla
	scripts/gpu_bundle.sh $(GPU_BUILD) build/gpu-bundle

# The check takes PyTorch and its other peers from the first python3 on the PATH.
gpu-check: GPU_PYTHON = $(shell python3 -c 'import sysconfig; print(sysconfig.get_python_version())')
gpu-check: gpu-bundle
	build/gpu-bundle/run --output build/gpu-check $(ARGS)

lint: configure
	@scripts/setup.sh lint
	scripts/lint.sh

format:
	@scripts/setup.sh build lint
	scripts/lint.sh --format

clean:
	rm -rf build
