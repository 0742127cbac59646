# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
	pkg_check_modules(OPEN_MPI IMPORTED_TARGET GLOBAL ompi-c)
endif()
if(OPEN_MPI_FOUND)
	add_executable(sefa-demo demo.c)
	target_link_libraries(sefa-demo PkgConfig::OPEN_MPI)
endif()
