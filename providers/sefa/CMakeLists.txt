# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

# The private ABI number is in a symbol version, and the rdma-core release in
# the file's name: libibverbs.so.1.14.44.0 is release 44.
get_filename_component(verbs_file ${IBVERBS_LIBRARY} REALPATH)
file(STRINGS ${verbs_file} verbs_abi REGEX "^IBVERBS_PRIVATE_[0-9]+$" LIMIT_COUNT 1)
string(REPLACE "IBVERBS_PRIVATE_" "" verbs_abi "${verbs_abi}")
string(REGEX MATCH "\\.so\\.1\\.[0-9]+\\.([0-9]+)\\.[0-9]+$" verbs_suffix ${verbs_file})
set(verbs_release "${CMAKE_MATCH_1}")

set(known_abis 34 57 59 64 65)
if(NOT verbs_abi IN_LIST known_abis OR
   NOT verbs_release GREATER_EQUAL 39 OR verbs_release GREATER 65)
	list(JOIN known_abis ", " known_abis)
	message(WARNING
		"The sefa verbs provider will not be built: ${verbs_file} has private ABI "
		"'${verbs_abi}' (rdma-core '${verbs_release}'), and providers/sefa/libibverbs.h "
		"knows ${known_abis} (rdma-core 39 to 65). The kernel module and link type efa "
		"do not need it.")
	return()
endif()

find_package(Threads REQUIRED)

add_library(sefa SHARED context.c cq.c fast_mr.c pd.c poll.c qp.c receive.c requests.c send.c)
target_compile_definitions(sefa PRIVATE VERBS_ABI=${verbs_abi} VERBS_RELEASE=${verbs_release})
optimise_calls(sefa)
target_link_libraries(sefa PUBLIC ibverbs PRIVATE Threads::Threads)
# libibverbs keeps pointers into a provider for good, so it must never be unloaded.
target_link_options(sefa PRIVATE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libsefa.map
	LINKER:--no-undefined LINKER:-z,nodelete)
set_target_properties(sefa PROPERTIES
	SOVERSION 1
	VERSION 1.0.${PROJECT_VERSION_MINOR}
	LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libsefa.map)

# libibverbs loads a driver by its path and this suffix.
set(driver_link ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libsefa-rdmav${verbs_abi}.so)
add_custom_command(TARGET sefa POST_BUILD BYPRODUCTS ${driver_link}
	COMMAND ${CMAKE_COMMAND} -E create_symlink libsefa.so.1 ${driver_link})
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/sefa.driver
	"driver ${CMAKE_INSTALL_FULL_LIBDIR}/libibverbs/libsefa\n")
set(installed_link ${CMAKE_CURRENT_BINARY_DIR}/libsefa-rdmav${verbs_abi}.so)
file(CREATE_LINK ../libsefa.so.1 ${installed_link} SYMBOLIC)
configure_file(libsefa.pc.in libsefa.pc @ONLY)
set(VERBS_CONFIG_DIR /etc/libibverbs.d CACHE PATH "Where libibverbs looks for .driver files")

install(TARGETS sefa)
install(FILES ${installed_link} DESTINATION ${CMAKE_INSTALL_LIBDIR}/libibverbs)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libsefa.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sefa.driver DESTINATION ${VERBS_CONFIG_DIR})
install(FILES ${PROJECT_SOURCE_DIR}/include/infiniband/sefadv.h
	DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/infiniband)

install(FILES man/sefadv.7 DESTINATION ${CMAKE_INSTALL_MANDIR}/man7)

# Installs a page under its own name and those of the other calls that it describes.
function(install_manual page)
	foreach(name ${page} ${ARGN})
		install(FILES man/${page}.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3 RENAME ${name}.3)
	endforeach()
endfunction()
install_manual(sefadv_create_cq sefadv_wc_read_inline)
install_manual(sefadv_create_qp)
install_manual(sefadv_fast_reg sefadv_invalidate)
install_manual(sefadv_grow_sq)
install_manual(sefadv_kick_qp)
install_manual(sefadv_query_device sefadv_is_supported)
install_manual(sefadv_reg_mr sefadv_wr_set_app_key)
install_manual(sefadv_watch_qp)
install_manual(sefadv_wc_read_sgid
	sefadv_ah_number sefadv_wc_is_unsolicited sefadv_wc_read_mr_cookie sefadv_wc_read_round_trip)
