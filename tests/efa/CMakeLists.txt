# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_executable(efa-test comp_cntrs.c demands.c external_cq.c methods.c newest.c raw.c wqes.c
	../safety/commands.c)
target_include_directories(efa-test PRIVATE ../safety)
target_link_libraries(efa-test node ${CMAKE_DL_LIBS})
add_dependencies(test-programs efa-test)

find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
	pkg_check_modules(UCX IMPORTED_TARGET ucx)
endif()
if(TARGET PkgConfig::UCX)
	add_executable(ucx-test ucx.c)
	target_link_libraries(ucx-test check PkgConfig::UCX)
	add_dependencies(test-programs ucx-test)
endif()
