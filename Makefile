# Shortcuts over the CMake presets. Each target first installs what it lacks, and says so.
PREFIX ?= $(HOME)/foothill
VENV ?= .venv
PRESET ?= full
FUZZ_SECONDS ?= 600
LLAMA ?= build/llama
PYTORCH ?= python3
NEW_BUNDLE := dist/foothill-gpu.tar.gz

PYTHON := $(abspath $(VENV))/bin/python
BUILD := build/$(PRESET)
WITH_BUILD := PYTHONPATH=$(abspath $(BUILD))/python FOOTHILL_BUILD=$(abspath $(BUILD))
# OPENVINO=DIR names a folder from pip install --target, for a peer that is not in the environment.
WITH_PEERS := $(WITH_BUILD) $(if $(OPENVINO),PYTHONPATH=$(abspath $(BUILD))/python:$(abspath $(OPENVINO)))
JOBS := $(shell nproc)
CTEST := ctest --output-on-failure --parallel $(JOBS) --test-dir

.PHONY: demo install wheel test bench bench-sweep gpu-bundle gpu-check asan tsan fuzz llama lint format check-full clean
.PHONY: build-asan build-tsan configure-release release full venv

# Only what the demo needs: the CUDA module would take as long again.
demo: configure-release
	cmake --build build/release -j $(JOBS) --target video_attention
	build/release/bin/video_attention

install: release
	cmake --install build/release --prefix "$(PREFIX)"

wheel: venv
	@scripts/need-packages build
	scripts/build-wheel $(PYTHON) dist

test: full
	$(CTEST) $(BUILD)
	$(WITH_BUILD) $(PYTHON) -m pytest -q

# Rewrites the figures in the docs. make bench ONLY=block_sparse prints one suite, and writes nothing.
bench: full
	$(WITH_PEERS) $(PYTHON) -m bench $(or $(ONLY),--write) $(if $(ROUNDS),--rounds $(ROUNDS))

bench-sweep: full
	$(WITH_PEERS) $(PYTHON) -m bench.sweep

gpu-bundle: full
	scripts/gpu-bundle $(PYTHON) $(BUILD) $(NEW_BUNDLE)

# make gpu-check BUNDLE=FILE builds nothing, and needs no network.
gpu-check: $(if $(BUNDLE),,gpu-bundle)
	rm -rf build/foothill-gpu && mkdir -p build
	tar -C build -xf "$(or $(BUNDLE),$(NEW_BUNDLE))"
	PYTHON="$(PYTORCH)" build/foothill-gpu/check

# GCC 12's LeakSanitizer guesses the bounds of a loaded module's thread-local storage, and crashes when it is wrong.
asan: export ASAN_OPTIONS := intercept_tls_get_addr=0:$(ASAN_OPTIONS)
asan tsan: export FOOTHILL_TEST_ROUNDS ?= 2
asan tsan: %: build-%
	$(CTEST) build/$@ $(if $(ONLY),--tests-regex '$(ONLY)' --no-tests=error)

build-asan build-tsan: build-%:
	@scripts/need-packages build test
	cmake --preset $* --log-level=WARNING
	cmake --build build/$* -j $(JOBS)

# Each target for FUZZ_SECONDS. The corpus stays in build/fuzz/, and so does any input that fails.
# Leaks are looked for at exit: after each input, that search would race with the rendezvous's thread.
fuzz:
	@scripts/need-packages build test fuzz
	cmake --preset fuzz --log-level=WARNING
	cmake --build build/fuzz -j $(JOBS) --target fuzz_descriptors fuzz_rendezvous
	cd build/fuzz && for target in descriptors rendezvous; do mkdir -p corpus/$$target && \
	  bin/fuzz_$$target -max_len=600 -len_control=0 -timeout=30 -detect_leaks=0 -max_total_time=$(FUZZ_SECONDS) \
	    corpus/$$target || exit; done

# Everything of llama.cpp's stays in the folder LLAMA, for the next run.
llama: export FOOTHILL_LLAMA := $(abspath $(LLAMA))
llama: full
	tests/llama/build $(PYTHON) $(BUILD) "$(LLAMA)"
	$(WITH_BUILD) $(PYTHON) -m pytest -q -s -m llama tests/llama
	$(PYTHON) -m bench.llama

lint: full
	@scripts/need-packages lint
	scripts/lint $(PYTHON) $(BUILD)

format: venv
	@scripts/need-packages lint
	scripts/lint $(PYTHON) --fix

check-full: test asan tsan lint llama
	@scripts/need-packages emulation
	scripts/check-other-cpus $(BUILD)
	$(WITH_BUILD) $(PYTHON) -m pytest -q -m slow

clean:
	rm -rf build

configure-release:
	@scripts/need-packages build
	cmake --preset release --log-level=WARNING

release: configure-release
	cmake --build build/release -j $(JOBS)

full: venv
	@scripts/need-packages build test
	cmake --preset $(PRESET) --log-level=WARNING -DPython_EXECUTABLE=$(PYTHON)
	cmake --build $(BUILD) -j $(JOBS)

venv:
	@scripts/need-python $(VENV)
