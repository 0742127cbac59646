# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_executable(data-then-flag data_then_flag.c)
target_link_libraries(data-then-flag ibverbs ${EFA_LIBRARY})

add_executable(copy-then-send copy_then_send.c)
target_link_libraries(copy-then-send cudart13 ibverbs ${EFA_LIBRARY})

if(TARGET fabric)
	add_executable(striped-write striped_write.c)
	target_link_libraries(striped-write fabric)
endif()
