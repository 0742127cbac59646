# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_custom_target(test-programs)

add_library(check STATIC harness/check.c)
target_include_directories(check PUBLIC harness)

add_subdirectory(sim)
add_subdirectory(wire)
if(TARGET sefa-fi)
	add_subdirectory(fabric)
	add_subdirectory(fuzz)
	add_subdirectory(network)
	add_subdirectory(safety)
	add_subdirectory(verbs)
endif()
if(TARGET PkgConfig::OPEN_MPI)
	add_subdirectory(events)
	add_subdirectory(mpi)
endif()
