# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_executable(efa-test comp_cntrs.c demands.c external_cq.c methods.c newest.c raw.c wqes.c
	../safety/commands.c)
target_include_directories(efa-test PRIVATE ../safety)
target_link_libraries(efa-test node ${CMAKE_DL_LIBS})
add_dependencies(test-programs efa-test)
