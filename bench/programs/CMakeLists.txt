# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_library(bench-common OBJECT common.c)

if(TARGET fabric)
	add_executable(av-bench av.c endpoint.c)
	add_executable(stream-bench stream.c endpoint.c)
	target_link_libraries(av-bench bench-common fabric)
	target_link_libraries(stream-bench bench-common fabric)
endif()

add_executable(write-bench write.c)
target_link_libraries(write-bench bench-common ibverbs)

if(TARGET PkgConfig::OPEN_MPI)
	add_executable(mpi-bench collective.c)
	target_link_libraries(mpi-bench PkgConfig::OPEN_MPI)
endif()
