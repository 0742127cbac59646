# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_executable(sefa-converse converse.c)
target_link_libraries(sefa-converse transport)
add_dependencies(test-programs sefa-converse)
