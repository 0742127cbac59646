# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#
# User space. The kernel module is built by the Makefile.
cmake_minimum_required(VERSION 3.18)
project(sefa VERSION 0.1.0 LANGUAGES C)

include(GNUInstallDirs)

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

option(BUILD_TESTING "Offer the target test-programs" ON)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Callbacks have fixed signatures, so unused parameters are the rule.
add_compile_options(-Wall -Wextra -Werror -Wno-unused-parameter)
add_compile_definitions(_GNU_SOURCE)
include_directories(include)

# So that an installed provider finds libsefa under any prefix, with no ldconfig.
if(NOT CMAKE_INSTALL_PREFIX STREQUAL /usr)
	set(CMAKE_INSTALL_RPATH ${CMAKE_INSTALL_FULL_LIBDIR})
endif()

# A message passes through many small functions in many files.
include(CheckIPOSupported)
check_ipo_supported(RESULT HAS_LTO)
function(optimise_calls target)
	target_compile_options(${target} PRIVATE -fno-plt -fno-semantic-interposition
		$<$<NOT:$<CONFIG:Debug>>:-O3>)
	set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${HAS_LTO})
endfunction()

find_path(IBVERBS_INCLUDE_DIR infiniband/verbs.h REQUIRED)
find_library(IBVERBS_LIBRARY ibverbs REQUIRED)
add_library(ibverbs SHARED IMPORTED)
set_target_properties(ibverbs PROPERTIES
	IMPORTED_LOCATION ${IBVERBS_LIBRARY}
	INTERFACE_INCLUDE_DIRECTORIES ${IBVERBS_INCLUDE_DIR})
find_library(EFA_LIBRARY efa REQUIRED)

# The target `sefa` is missing when this libibverbs has an unknown private ABI.
# Directories that link to it test if(TARGET sefa).
add_subdirectory(providers/sefa)
add_subdirectory(libfabric-prov)
add_subdirectory(tools)
add_subdirectory(runner)
add_subdirectory(examples)

configure_file(tools/uninstall.cmake uninstall.cmake COPYONLY)
add_custom_target(uninstall COMMAND ${CMAKE_COMMAND} -P uninstall.cmake)

# The sources that sefa-run installs have no benchmark and no tests.
if(EXISTS ${PROJECT_SOURCE_DIR}/bench)
	add_subdirectory(bench/programs)
endif()
if(BUILD_TESTING AND EXISTS ${PROJECT_SOURCE_DIR}/tests)
	# Built by the target test-programs.
	add_subdirectory(tests EXCLUDE_FROM_ALL)
	add_subdirectory(bench/engine EXCLUDE_FROM_ALL)
endif()
