# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
set(sources apart.c backlog.c buffers.c closing.c failures.c far.c flow.c footprint.c gpu.c
	hmem_rules.c hmem_traffic.c hold.c keys.c lives.c memory.c messages.c nearby.c
	neighbours.c pins.c policy.c rings.c rtr.c sharing.c side.c waiting.c)

function(add_fabric_test name)
	add_executable(${name} ${sources})
	target_link_libraries(${name} check fabric Threads::Threads ${CMAKE_DL_LIBS})
	target_link_options(${name} PRIVATE LINKER:--export-dynamic-symbol=sched_yield)
	# Messages are written by position, as far as they go.
	target_compile_options(${name} PRIVATE -Wno-missing-field-initializers)
endfunction()

# The test program and the provider, both with a sanitizer. FI_PROVIDER_PATH names lib/NAME.
function(add_sanitized name)
	add_fabric_test(fabric-test-${name})
	add_library(sefa-fi-${name} MODULE)
	target_link_libraries(sefa-fi-${name} PRIVATE sefa-fi-sources)
	set_target_properties(sefa-fi-${name} PROPERTIES
		OUTPUT_NAME sefa-fi LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name})
	foreach(target fabric-test-${name} sefa-fi-${name})
		target_compile_options(${target} PRIVATE -O1 ${ARGN})
		target_link_options(${target} PRIVATE ${ARGN})
		set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
		add_dependencies(test-programs ${target})
	endforeach()
endfunction()

find_package(Threads REQUIRED)
add_fabric_test(fabric-test)
add_library(test-cuda-driver SHARED cuda_driver.c)
set_target_properties(test-cuda-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
	LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/test-cuda)
add_dependencies(test-programs fabric-test test-cuda-driver)
# The rest have sanitizers or run outside the VM.
if(CMAKE_CROSSCOMPILING)
	return()
endif()

add_sanitized(address -fsanitize=address,undefined -fno-sanitize-recover=all)
add_sanitized(thread -fsanitize=thread)

add_executable(fabric-matching matching.c ${PROJECT_SOURCE_DIR}/libfabric-prov/protocol/queue.c)
target_include_directories(fabric-matching PRIVATE ${PROJECT_SOURCE_DIR}/libfabric-prov)
target_compile_options(fabric-matching PRIVATE
	-fsanitize=address,undefined -fno-sanitize-recover=all)
target_link_options(fabric-matching PRIVATE -fsanitize=address,undefined)
target_link_libraries(fabric-matching fabric)
set_property(SOURCE ${PROJECT_SOURCE_DIR}/libfabric-prov/protocol/queue.c PROPERTY COMPILE_OPTIONS
	$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,fabric-matching>:-fsanitize-coverage=trace-pc>)
add_dependencies(test-programs fabric-matching)

add_executable(fabric-budget budget.c ${PROJECT_SOURCE_DIR}/libfabric-prov/channel/pin.c)
target_include_directories(fabric-budget PRIVATE ${PROJECT_SOURCE_DIR}/libfabric-prov)
# Leaves out the functions that need a device.
target_compile_options(fabric-budget PRIVATE -ffunction-sections)
target_link_options(fabric-budget PRIVATE LINKER:--gc-sections)
target_link_libraries(fabric-budget sefa)
add_dependencies(test-programs fabric-budget)
