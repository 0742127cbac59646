# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
find_path(FABRIC_INCLUDE_DIR rdma/providers/fi_prov.h)
find_library(FABRIC_LIBRARY fabric)
if(NOT FABRIC_INCLUDE_DIR OR NOT FABRIC_LIBRARY OR NOT TARGET sefa)
	message(WARNING "The libfabric provider will not be built: it needs libfabric's headers "
		"(libfabric-dev) and the verbs provider.")
	return()
endif()
add_library(fabric SHARED IMPORTED GLOBAL)
set_target_properties(fabric PROPERTIES
	IMPORTED_LOCATION ${FABRIC_LIBRARY}
	INTERFACE_INCLUDE_DIRECTORIES ${FABRIC_INCLUDE_DIR})

find_package(Threads REQUIRED)

# An interface library, so that the tests can build the same sources with sanitizers.
add_library(sefa-fi-sources INTERFACE)
target_sources(sefa-fi-sources INTERFACE
	arithmetic.c atomic.c av.c buffer.c counter.c cq.c device.c domain.c endpoint.c eq.c fabric.c
	hash.c ids.c inbox.c info.c linger.c lookup.c match.c message.c nic.c operation.c options.c
	outbox.c peer.c port.c progress.c provider.c rdma.c region.c rendezvous.c rma.c service.c
	wait.c wire.c)
target_compile_definitions(sefa-fi-sources INTERFACE
	VERSION_MAJOR=${PROJECT_VERSION_MAJOR} VERSION_MINOR=${PROJECT_VERSION_MINOR})
target_compile_options(sefa-fi-sources INTERFACE -fvisibility=hidden)
# A progress thread may outlive libfabric, in a program that exits with its domain open.
target_link_options(sefa-fi-sources INTERFACE LINKER:-z,nodelete)
target_link_libraries(sefa-fi-sources INTERFACE sefa fabric Threads::Threads)

add_library(sefa-fi MODULE)
target_link_libraries(sefa-fi PRIVATE sefa-fi-sources)
target_link_options(sefa-fi PRIVATE LINKER:--no-undefined)
optimise_calls(sefa-fi)

get_filename_component(fabric_directory ${FABRIC_LIBRARY} DIRECTORY)
set(FABRIC_PROVIDER_DIR ${fabric_directory}/libfabric CACHE PATH "Where libfabric finds providers")
install(TARGETS sefa-fi DESTINATION ${FABRIC_PROVIDER_DIR})
install(FILES man/fi_sefa.7 DESTINATION ${CMAKE_INSTALL_MANDIR}/man7)
