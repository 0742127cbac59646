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
	base/arithmetic.c base/buffer.c base/cuda.c base/hash.c base/heap.c base/hmem.c
	base/ids.c base/provider.c base/settings.c base/wire.c
	channel/channel.c channel/device.c channel/neighbour.c channel/pin.c channel/ring.c
	state/av.c state/copy.c state/cq.c state/domain.c state/fabric.c state/mr.c
	state/operation.c state/peer.c state/waiter.c
	protocol/cts.c protocol/inbox.c protocol/match.c protocol/outbox.c protocol/pull.c
	protocol/queue.c protocol/rdma.c protocol/receive.c protocol/rendezvous.c
	protocol/response.c protocol/rtr.c protocol/slot.c protocol/target.c
	progress/completion.c progress/keepalive.c progress/linger.c progress/lookup.c
	progress/nearby.c progress/poll.c progress/recovery.c progress/wait.c
	api/atomic.c api/av.c api/counter.c api/cq.c api/domain.c api/endpoint.c api/eq.c
	api/fabric.c api/fid.c api/info.c api/mr.c api/msg.c api/nic.c api/options.c api/rma.c
	api/service.c api/transmit.c)
target_include_directories(sefa-fi-sources INTERFACE .)
target_compile_definitions(sefa-fi-sources INTERFACE
	VERSION_MAJOR=${PROJECT_VERSION_MAJOR} VERSION_MINOR=${PROJECT_VERSION_MINOR})
target_compile_options(sefa-fi-sources INTERFACE -fvisibility=hidden)
# A progress thread may outlive libfabric, in a program that exits with its domain open.
target_link_options(sefa-fi-sources INTERFACE LINKER:-z,nodelete)
target_link_libraries(sefa-fi-sources INTERFACE sefa fabric Threads::Threads ${CMAKE_DL_LIBS})

add_library(sefa-fi MODULE)
target_link_libraries(sefa-fi PRIVATE sefa-fi-sources)
target_link_options(sefa-fi PRIVATE LINKER:--no-undefined)
optimise_calls(sefa-fi)

get_filename_component(fabric_directory ${FABRIC_LIBRARY} DIRECTORY)
if(CMAKE_SYSROOT)
	file(RELATIVE_PATH fabric_directory ${CMAKE_SYSROOT} ${fabric_directory})
	set(fabric_directory /${fabric_directory})
endif()
set(FABRIC_PROVIDER_DIR ${fabric_directory}/libfabric CACHE PATH "Where libfabric finds providers")
install(TARGETS sefa-fi DESTINATION ${FABRIC_PROVIDER_DIR})
install(FILES man/fi_sefa.7 DESTINATION ${CMAKE_INSTALL_MANDIR}/man7)
