# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

# A program with the module's nic/ and srd/, on the shim. With AS_IN_MODULE, data_path.c stands for
# the files that it includes.
function(add_engine_program name)
	set(kernel ${PROJECT_SOURCE_DIR}/kernel)
	set(engine ${PROJECT_SOURCE_DIR}/tests/engine)
	file(GLOB_RECURSE module CONFIGURE_DEPENDS ${kernel}/nic/*.c ${kernel}/srd/*.c)
	cmake_parse_arguments(PARSE_ARGV 1 program AS_IN_MODULE "" "")
	if(program_AS_IN_MODULE)
		file(STRINGS ${kernel}/data_path.c included REGEX "^#include")
		list(TRANSFORM included REPLACE ".*\"(.*)\"" "${kernel}/\\1")
		list(REMOVE_ITEM module ${included})
		list(APPEND module ${kernel}/data_path.c)
		set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel}/data_path.c)
	endif()
	file(GLOB support CONFIGURE_DEPENDS ${engine}/shim/*.c ${engine}/host/*.c ${engine}/user/*.c)
	add_executable(${name} ${program_UNPARSED_ARGUMENTS} ${module} ${support})
	target_include_directories(${name} PRIVATE ${engine} ${engine}/shim ${kernel})
	target_link_libraries(${name} pthread)

	# As the kernel is compiled.
	target_compile_options(${name} PRIVATE -include prelude.h -O2
		-fno-strict-aliasing -fno-strict-overflow -Wno-sign-compare)
	set_property(SOURCE ${module} PROPERTY COMPILE_OPTIONS
		-Wno-missing-field-initializers $<$<C_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
	if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64")
		set_property(SOURCE ${module} APPEND PROPERTY COMPILE_OPTIONS -mgeneral-regs-only)
	endif()
endfunction()
