# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
file(GLOB transport CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernel/srd/*.c)

add_executable(sefa-sim network.c nic.c sim.c workload.c ${transport})
target_include_directories(sefa-sim PRIVATE . ${PROJECT_SOURCE_DIR}/kernel)
# The kernel is built without this warning, and so is its code.
target_compile_options(sefa-sim PRIVATE -Wno-sign-compare)
add_dependencies(test-programs sefa-sim)
