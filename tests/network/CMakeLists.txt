# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_executable(network-puppet puppet.c tap.c)
target_link_libraries(network-puppet node)
add_dependencies(test-programs network-puppet)
