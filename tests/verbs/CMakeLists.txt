# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_executable(verbs-test awkward.c errors.c native.c node.c outages.c queues.c transfers.c
	writes.c)
target_link_libraries(verbs-test check sefa efa)
# Requests are written by position, as far as they go.
target_compile_options(verbs-test PRIVATE -Wno-missing-field-initializers)
add_dependencies(test-programs verbs-test)
