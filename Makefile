# Each target sets up what it needs. docs/internals/contributing.md describes them.

PYTHON ?= python3
FUZZ_CXX ?= clang++
SOAK_SECONDS ?= 600
MODELS ?= build/models
SLOW_TESTS := ops/test_convolution python/test_networks python/test_process python/test_text_examples
QUICK_TESTS ?= tests/ops tests/python $(SLOW_TESTS:%=--ignore=tests/%.py)
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# Whether there is a GPU's driver: NVIDIA's own, or WSL's.
DEMO_CUDA ?= $(if $(wildcard /dev/nvidiactl /dev/dxg /proc/driver/nvidia/version),ON,OFF)
# The demo compiles the kernels for this processor alone, which saves a quarter of its build.
has_flag = $(shell grep -qsw $(1) /proc/cpuinfo && echo yes)
DEMO_ISA ?= $(if $(call has_flag,avx512vl),avx512,$(if $(call has_flag,avx2),avx2,baseline))

# An environment given as VENV=... is used as it is: nothing is installed into it.
ifdef VENV
  packages =
else
  VENV := .venv
  packages = $(1:%=$(VENV)/%.installed)
endif

BIN := $(abspath $(VENV))/bin
BUILD := $(CURDIR)/build/native
export PATH := $(BIN):$(PATH)
PIP := $(BIN)/python -m pip --disable-pip-version-check
PIP_INSTALL := $(PIP) install --quiet

# The package from the source tree, on the library that `make native` built.
LIBRARY = libheadrace.so
RUN = PYTHONPATH=$(CURDIR)/python HEADRACE_BUILD_DIR=$(BUILD) HEADRACE_LIBRARY=$(BUILD)/$(LIBRARY) \
  $(BIN)/python
PYTEST = $(RUN) -m pytest -q $(ARGS)
PARALLEL_PYTEST = $(RUN) -m pytest -q --numprocesses $(JOBS) --dist loadfile $(ARGS)

# Without AVX-512, the 16-lane kernels are compiled for the instruction set at hand, as "wide".
WIDE_ISA := $(if $(call has_flag,avx512f),OFF,ON)
CONFIGURE = $(BIN)/cmake -S . -G Ninja --log-level=WARNING -DCMAKE_MAKE_PROGRAM=$(BIN)/ninja \
  -DHEADRACE_TESTS=ON -DHEADRACE_WERROR=ON -DHEADRACE_CUDA=OFF -DHEADRACE_WIDE_ISA=$(WIDE_ISA)
COMPILE = $(BIN)/ninja -j $(JOBS) -C
CTEST = $(BIN)/ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir

NATIVE_FOLDERS := core c_api tests examples benchmarks tools
SOURCES = $(shell find $(NATIVE_FOLDERS) -name '*.c' -o -name '*.cpp' -o -name '*.cu')
HEADERS = $(shell find $(NATIVE_FOLDERS) -name '*.h' -o -name '*.hpp' -o -name '*.cuh')
SOLUTION := dotnet/Headrace.slnx
CROSS_PLATFORMS := linux-arm64 win-x64
PLATFORMS ?= linux-x64 $(CROSS_PLATFORMS)

.NOTPARALLEL:
.PHONY: demo configure native dotnet quick test test-native test-python test-isas test-emulator \
  test-peers models test-asan test-tsan test-nvcc test-packages test-cross dist docs gpu-check bench \
  plots curves fuzz soak soak-asan soak-tsan soak-bindings lint format ops renew-abi clean

# ---- Set-up ------------------------------------------------------------------------------------

# --only-deps needs a recent pip.
.venv/created:
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) 'pip>=26.2'
	touch $@

$(patsubst %,.venv/%.installed,dev dist docs examples hub): .venv/%.installed: pyproject.toml | .venv/created
	$(PIP_INSTALL) --only-deps '.[$*]'
	touch $@

.venv/torch.installed: Makefile | .venv/created
	$(PIP_INSTALL) torch==2.13.0
	touch $@

.venv/onnx.installed: Makefile | .venv/created
	$(PIP_INSTALL) onnx==1.24.0 onnxruntime==1.32.0 onnxscript==0.7.2 safetensors==0.8.0
	touch $@

.venv/transformers.installed: Makefile | .venv/created
	$(PIP_INSTALL) transformers==5.27.1
	touch $@

# Its dependencies serve only its model zoo.
.venv/ncnn.installed: Makefile | .venv/created
	$(PIP_INSTALL) --no-deps ncnn==1.0.20261020
	touch $@

# Without its telemetry package, and with the numpy that is there.
.venv/openvino.installed: Makefile | .venv/created
	$(PIP_INSTALL) --no-deps openvino==2026.5.1
	touch $@

.venv/frames.installed: Makefile | .venv/created
	$(PIP_INSTALL) pandas==3.1.2 polars==2.2.0
	touch $@

.venv/tensorboard.installed: Makefile | .venv/created
	$(PIP_INSTALL) tensorboard==2.22.0
	touch $@

# For their headers, against which Headrace's own declarations of them are checked.
.venv/nvidia.installed: Makefile | .venv/created
	$(PIP_INSTALL) 'nvidia-cublas==13.0.*' 'nvidia-nccl-cu13==2.32.*'
	touch $@

# With --verbose, pip shows the count of files compiled.
.venv/headrace-cuda-$(DEMO_CUDA)-$(DEMO_ISA).installed: CMakeLists.txt pyproject.toml \
    $(shell find c_api cmake core python -type f -not -name '*.pyc') | .venv/created
	@echo "Compiling and installing Headrace, for $(DEMO_ISA) with DEMO_CUDA=$(DEMO_CUDA). This takes a few minutes."
	rm -f .venv/headrace-cuda-*.installed
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PIP) install --verbose . \
	  -Ccmake.define.HEADRACE_CUDA=$(DEMO_CUDA) -Ccmake.define.HEADRACE_X86_ISAS=$(DEMO_ISA)
	touch $@

configure: $(call packages,dev)
	$(CONFIGURE) -B $(BUILD)

native: configure
	$(COMPILE) $(BUILD)

dotnet: native
	tools/dotnet.sh build $(SOLUTION) -c Release

demo: $(call packages,headrace-cuda-$(DEMO_CUDA)-$(DEMO_ISA))
	$(BIN)/headrace demo $(if $(DATA),--data "$(DATA)") $(ARGS)

dist: $(call packages,dev dist)
	$(BIN)/python tools/dist.py --platforms $(PLATFORMS)

docs: $(call packages,docs)
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build
	@echo "Open build/site/index.html in a browser."

# ---- Tests -------------------------------------------------------------------------------------

# For the loop of editing and testing: the CPU library alone, and no .NET.
quick: configure
	$(COMPILE) $(BUILD) headrace core_tests
	$(CTEST) $(BUILD) -R '^core$$'
	$(PARALLEL_PYTEST) $(QUICK_TESTS)

test: test-native test-python test-isas test-emulator

test-native: native
	$(CTEST) $(BUILD)

test-python: dotnet $(call packages,docs)
	$(PARALLEL_PYTEST) tests

# test-python has run the first of them.
test-isas: native
	set -e; isas=$$($(RUN) -c 'import headrace; print(*headrace.available_isas()[1:])'); \
	for isa in $$isas; do \
	  echo "HEADRACE_ISA=$$isa"; HEADRACE_ISA=$$isa $(PARALLEL_PYTEST) tests/ops; \
	done

test-emulator: LIBRARY = libheadrace_emulated.so
test-emulator: dotnet
	$(PARALLEL_PYTEST) tests -m device --device=cuda
	HEADRACE_EMULATOR=rounding=0 $(PARALLEL_PYTEST) tests/ops -m 'device and not float32' \
	  --device=cuda --precision=tf32

test-peers: dotnet $(call packages,torch onnx transformers tensorboard frames examples hub)
	$(PYTEST) tests/peers

models: native $(call packages,torch onnx transformers examples hub)
	HEADRACE_MODELS='$(abspath $(MODELS))' $(PYTEST) tests/models

test-asan: $(call packages,dev)
	$(CONFIGURE) -B build/asan -DHEADRACE_SANITIZE=address,undefined -DHEADRACE_UNITY=ON
	$(COMPILE) build/asan
	$(CTEST) build/asan

# The emulator's fibers are beyond ThreadSanitizer, and so are some kernels' random address spaces.
test-tsan: $(call packages,dev)
	$(CONFIGURE) -B build/tsan -DHEADRACE_SANITIZE=thread -DHEADRACE_UNITY=ON
	$(COMPILE) build/tsan core_tests c_api_cpu_tests tests/soak/soak
	setarch --addr-no-randomize $(CTEST) build/tsan -R '^(core|c_api_cpu|soak)$$'

test-nvcc: $(call packages,dev nvidia)
	$(BIN)/python tools/check_cuda_build.py

test-packages: PLATFORMS = linux-x64
test-packages: native dist
	HEADRACE_PLATFORMS='$(PLATFORMS)' $(PYTEST) tests/packages

# These builds are also those of `make dist`, which therefore compiles nothing more for them.
test-cross: native $(call packages,dist)
	set -e; for platform in $(CROSS_PLATFORMS); do \
	  $(CONFIGURE) -B build/$$platform --toolchain cmake/toolchains/$$platform.cmake \
	    -DHEADRACE_WIDE_ISA=OFF -DHEADRACE_STATIC_RUNTIME=ON; \
	  $(COMPILE) build/$$platform; \
	done
	$(PYTEST) tests/cross
	$(MAKE) test-packages PLATFORMS='linux-x64 $(CROSS_PLATFORMS)'

fuzz: native $(call packages,onnx)
	$(BIN)/cmake -S tests/fuzz -B build/fuzz -G Ninja --log-level=WARNING \
	  -DCMAKE_MAKE_PROGRAM=$(BIN)/ninja -DCMAKE_CXX_COMPILER=$(FUZZ_CXX) \
	  -DHEADRACE_CORE=$(BUILD)/libheadrace_core.a
	$(COMPILE) build/fuzz
	$(RUN) tests/fuzz/run.py build/fuzz/fuzzer $(ARGS)

soak: soak-asan soak-tsan soak-bindings

soak-asan: SANITIZE = address,undefined
soak-tsan: SANITIZE = thread
soak-asan soak-tsan: soak-%: $(call packages,dev)
	$(CONFIGURE) -B build/$* -DHEADRACE_SANITIZE=$(SANITIZE) -DHEADRACE_UNITY=ON
	$(COMPILE) build/$* tests/soak/soak
	cd build/$* && setarch --addr-no-randomize tests/soak/soak cpu $(SOAK_SECONDS)

# Python and .NET, side by side.
soak-bindings: dotnet
	HEADRACE_SOAK_SECONDS=$(SOAK_SECONDS) $(PYTEST) --numprocesses 2 \
	  tests/soak 'tests/dotnet/test_csharp_cases.py::test_case[SoakCases.Soak]'

# Installs nothing, as a machine with a GPU may have no network.
gpu-check:
	$(PYTHON) tools/gpu_check.py $(ARGS)

bench: dotnet $(call packages,torch onnx ncnn openvino transformers hub examples)
	HEADRACE_MODELS='$(abspath $(MODELS))' $(RUN) -m benchmarks $(SUITE)

plots: $(call packages,dev)
	$(BIN)/python tools/plot_benchmarks.py

curves: native $(call packages,torch examples)
	$(RUN) examples/python/perplexity_curves.py docs/plots

ops: configure
	$(COMPILE) $(BUILD) describe_ops
	$(RUN) -m tools.generate_ops $(BUILD)
	$(MAKE) renew-abi

renew-abi: dotnet
	HEADRACE_RENEW_ABI=1 $(PYTEST) tests/project/test_abi.py tests/project/test_released_surfaces.py

# ---- Style -------------------------------------------------------------------------------------

lint: configure $(call packages,docs)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	@echo clang-format; $(BIN)/clang-format --dry-run --Werror $(SOURCES) $(HEADERS)
	@echo clang-tidy; echo $(filter-out %_windows.cpp,$(SOURCES)) | \
	  xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy --quiet -p $(BUILD)
	tools/dotnet.sh format $(SOLUTION) --verify-no-changes

format: $(call packages,dev)
	$(BIN)/ruff format .
	@echo clang-format; $(BIN)/clang-format -i $(SOURCES) $(HEADERS)
	tools/dotnet.sh format $(SOLUTION)

clean:
	rm -rf build dist
