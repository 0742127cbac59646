# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#
# The stand-in GPU. Its libraries have NVIDIA's names, so they go in a directory of their own,
# which only sefa-run's guests search. They are not installed: sefa-run builds them from its copy
# of the sources.
cmake_minimum_required(VERSION 3.18)
if(NOT PROJECT_NAME)
	# For another root it is built alone, since it needs only the C library.
	project(stand-in-gpu LANGUAGES C)
	add_compile_options(-O2)
	add_compile_definitions(_GNU_SOURCE)
endif()

find_package(Threads REQUIRED)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sefa/cuda)
# The runtime finds libcuda beside itself, whatever search paths the other libraries have.
set(CMAKE_SKIP_RPATH OFF)
set(CMAKE_SKIP_INSTALL_RPATH OFF)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "")

add_library(cuda-common STATIC common/gpus.c common/say.c)
target_include_directories(cuda-common PUBLIC .)
set_target_properties(cuda-common PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_custom_target(stand-in-gpu)

function(add_stand_in target name release map)
	add_library(${target} SHARED ${ARGN})
	configure_file(${map} ${target}.map @ONLY)
	set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
	target_include_directories(${target} PUBLIC .)
	target_link_libraries(${target} PRIVATE cuda-common Threads::Threads)
	# The runtime hands the driver a void ** as a CUdeviceptr *.
	target_compile_options(${target} PRIVATE -fno-strict-aliasing)
	# They stay loaded, since a thread or a fork handler may outlive dlclose.
	target_link_options(${target} PRIVATE -Xlinker --version-script=${script}
		LINKER:-Bsymbolic,-z,defs,-z,nodelete)
	set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${release}
		LINK_DEPENDS ${script})
	add_dependencies(stand-in-gpu ${target})
endfunction()

add_stand_in(cuda cuda 1 driver/libcuda.map
	driver/backing.c driver/block.c driver/context.c driver/copy.c driver/device.c
	driver/event.c driver/gpudirect.c driver/init.c driver/ipc.c driver/lookup.c
	driver/memory.c driver/pointer.c driver/queue.c driver/range.c driver/refused.c
	driver/state.c driver/stream.c driver/table.c driver/virtual.c)
target_link_libraries(cuda PRIVATE ${CMAKE_DL_LIBS})
# See HOOKABLE.
target_compile_options(cuda PRIVATE -fcf-protection=none)

foreach(version 12090 13000)
	math(EXPR release "${version} / 1000")
	add_stand_in(cudart${release} cudart ${release} runtime/libcudart.map
		runtime/compiled.c runtime/context.c runtime/copy.c runtime/device.c
		runtime/memory.c runtime/refused.c runtime/stream.c)
	target_compile_definitions(cudart${release} PUBLIC CUDART_VERSION=${version})
	target_link_libraries(cudart${release} PUBLIC cuda)
	set_target_properties(cudart${release} PROPERTIES INSTALL_RPATH $ORIGIN)
endforeach()

add_stand_in(nvidia-ml nvidia-ml 1 nvml/libnvidia-ml.map nvml/nvml.c)

file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
foreach(library libcuda.so.1 libcudart.so.13 libnvidia-ml.so.1)
	string(REGEX REPLACE "\\.[0-9]+$" "" link ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${library})
	file(CREATE_LINK ${library} ${link} SYMBOLIC)
endforeach()
