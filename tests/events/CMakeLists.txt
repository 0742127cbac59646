# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_executable(mpi-rounds rounds.c)
target_link_libraries(mpi-rounds PkgConfig::OPEN_MPI)
add_dependencies(test-programs mpi-rounds)
