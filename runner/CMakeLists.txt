# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_subdirectory(cuda)
add_subdirectory(demo)

install(FILES man/sefa-run.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# sefa-run builds for its guest's kernel and libraries, so it takes the sources along.
set(sources ${CMAKE_INSTALL_DATADIR}/sefa/source)
set(top ${PROJECT_SOURCE_DIR})
set(litter "/(__pycache__|\\.[^/]*|check-build|[^/]*\\.(o|ko|mod|mod\\.c))$")
install(FILES ${top}/CMakeLists.txt ${top}/Kbuild DESTINATION ${sources})
install(DIRECTORY ${top}/examples ${top}/include ${top}/kernel ${top}/libfabric-prov
	${top}/providers ${top}/runner ${top}/tools
	DESTINATION ${sources} USE_SOURCE_PERMISSIONS REGEX ${litter} EXCLUDE)

file(RELATIVE_PATH command ${CMAKE_INSTALL_FULL_BINDIR}
	${CMAKE_INSTALL_FULL_DATADIR}/sefa/source/runner/sefa-run)
file(CREATE_LINK ${command} ${CMAKE_CURRENT_BINARY_DIR}/sefa-run SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sefa-run TYPE BIN)
