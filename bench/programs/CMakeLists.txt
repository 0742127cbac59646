# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_library(bench-common OBJECT common.c)

if(TARGET fabric)
	add_library(bench-endpoint OBJECT endpoint.c)
	target_link_libraries(bench-endpoint fabric)
	foreach(name av goodput sizes stream waiting)
		add_executable(${name}-bench ${name}.c)
		target_link_libraries(${name}-bench bench-common bench-endpoint)
	endforeach()
endif()

add_executable(write-bench write.c)
target_link_libraries(write-bench bench-common ibverbs)

if(TARGET PkgConfig::OPEN_MPI)
	add_executable(mpi-bench collective.c)
	target_link_libraries(mpi-bench PkgConfig::OPEN_MPI)
endif()
