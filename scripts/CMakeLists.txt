# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_subdirectory(demo)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/sefabench)
	add_subdirectory(sefabench/programs)
endif()

# sefa-run builds for its guest's kernel and libraries, so it takes the sources along.
set(sources ${CMAKE_INSTALL_DATADIR}/sefa/source)
set(top ${PROJECT_SOURCE_DIR})
set(litter "/(__pycache__|\\.[^/]*|check-build|[^/]*\\.(o|ko|mod|mod\\.c))$")
install(FILES ${top}/CMakeLists.txt ${top}/Kbuild DESTINATION ${sources})
install(DIRECTORY ${top}/examples ${top}/include ${top}/kernel ${top}/libfabric-prov
	${top}/providers ${top}/tools
	DESTINATION ${sources} USE_SOURCE_PERMISSIONS REGEX ${litter} EXCLUDE)
install(DIRECTORY demo sefarun
	DESTINATION ${sources}/scripts USE_SOURCE_PERMISSIONS REGEX ${litter} EXCLUDE)
install(FILES CMakeLists.txt packages.txt DESTINATION ${sources}/scripts)
install(PROGRAMS sefa-run DESTINATION ${sources}/scripts)

file(RELATIVE_PATH command ${CMAKE_INSTALL_FULL_BINDIR}
	${CMAKE_INSTALL_FULL_DATADIR}/sefa/source/scripts/sefa-run)
file(CREATE_LINK ${command} ${CMAKE_CURRENT_BINARY_DIR}/sefa-run SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sefa-run TYPE BIN)
