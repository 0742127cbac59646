# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
find_package(Threads REQUIRED)
add_executable(safety-test allocations.c bystander.c capture.c cgroup.c commands.c doorbell.c
	isolation.c lifetime.c limits.c packets.c process.c)
target_link_libraries(safety-test node transport Threads::Threads)
add_dependencies(test-programs safety-test)
