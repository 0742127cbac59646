# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernel/srd/*.c)

add_library(transport STATIC ${sources})
target_include_directories(transport PUBLIC . ../engine/shim ${PROJECT_SOURCE_DIR}/kernel)
# The kernel is built without this warning, and so is its code.
target_compile_options(transport PUBLIC -Wno-sign-compare)

add_library(simulator OBJECT clock.c nic.c)
target_link_libraries(simulator PUBLIC transport)

file(GLOB stories CONFIGURE_DEPENDS stories/*.c)
add_executable(sefa-sim network.c requests.c sim.c story.c workload.c ${stories})
target_link_libraries(sefa-sim simulator)
add_executable(sefa-sim-scale scale/fabric.c scale/hollow.c scale/traffic.c)
target_link_libraries(sefa-sim-scale simulator)
add_executable(sefa-sim-pair pair/hosts.c pair/tcp.c pair/traffic.c scale/hollow.c)
target_link_libraries(sefa-sim-pair simulator)
add_dependencies(test-programs sefa-sim sefa-sim-scale sefa-sim-pair)
