# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
find_package(Threads REQUIRED)
add_library(gpu STATIC gpu.c)
target_link_libraries(gpu PUBLIC check cudart13 Threads::Threads)

add_executable(cuda-test devices.c guest.c memory.c processes.c streams.c)
target_link_libraries(cuda-test gpu nvidia-ml)
add_dependencies(test-programs cuda-test)

foreach(release 12 13)
	add_executable(cuda${release}-list list.c)
	target_link_libraries(cuda${release}-list cudart${release})
	add_dependencies(test-programs cuda${release}-list)
endforeach()

if(TARGET node)
	add_executable(cuda-nic-test nic.c)
	target_link_libraries(cuda-nic-test gpu node)
	add_dependencies(test-programs cuda-nic-test)
endif()
