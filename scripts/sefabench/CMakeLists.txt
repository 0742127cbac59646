# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
if(TARGET fabric)
	add_executable(av-bench av.c)
	target_link_libraries(av-bench fabric)
endif()
