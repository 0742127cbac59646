# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_library(node STATIC exporter.c node.c)
target_include_directories(node PUBLIC .)
target_link_libraries(node PUBLIC check sefa efa)
# Requests are written by position, as far as they go.
target_compile_options(node PUBLIC -Wno-missing-field-initializers)

find_package(Threads REQUIRED)
add_executable(verbs-test awkward.c batches.c blocks.c dmabuf.c endings.c errors.c fast_mrs.c
	growth.c native.c outages.c pools.c watch.c queues.c transfers.c writes.c)
target_link_libraries(verbs-test node Threads::Threads)
add_dependencies(test-programs verbs-test)
