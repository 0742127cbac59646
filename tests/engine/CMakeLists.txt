# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
include(engine.cmake)

# Without sanitizers: test_engine.py builds it again with each.
file(GLOB stress CONFIGURE_DEPENDS stress/*.c)
add_engine_program(sefa-engine-stress ${stress})
target_compile_definitions(sefa-engine-stress PRIVATE SHIM_THREADS=1)
add_dependencies(test-programs sefa-engine-stress)
