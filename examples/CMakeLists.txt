# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
find_library(EFA_LIBRARY efa)
if(EFA_LIBRARY)
	add_executable(data-then-flag data_then_flag.c)
	target_link_libraries(data-then-flag ibverbs ${EFA_LIBRARY})
endif()

if(TARGET fabric)
	add_executable(striped-write striped_write.c)
	target_link_libraries(striped-write fabric)
endif()
