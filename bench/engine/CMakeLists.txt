# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
include(${PROJECT_SOURCE_DIR}/tests/engine/engine.cmake)

add_engine_program(sefa-engine-bench AS_IN_MODULE bench.c)
add_dependencies(test-programs sefa-engine-bench)
