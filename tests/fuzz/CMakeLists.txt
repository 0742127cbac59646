# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Only for the warnings and clang-tidy: test_fuzz.py builds the fuzzers themselves, with clang.
add_library(fuzzers OBJECT fake_verbs.c provider.c transport.c)
target_include_directories(fuzzers PRIVATE
	../engine/shim ${PROJECT_SOURCE_DIR}/kernel ${PROJECT_SOURCE_DIR}/libfabric-prov)
target_compile_options(fuzzers PRIVATE -Wno-missing-field-initializers -Wno-sign-compare)
add_dependencies(test-programs fuzzers)
