# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
add_executable(sefa-probe probe.c)
target_link_libraries(sefa-probe ibverbs ${EFA_LIBRARY})
foreach(script sefa-doctor sefa-link)
	configure_file(${script} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${script} COPYONLY)
endforeach()
# Where sefa-doctor says that it is.
configure_file(openmpi.conf ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/../share/sefa/openmpi.conf COPYONLY)

install(TARGETS sefa-probe)
install(PROGRAMS sefa-doctor TYPE BIN)
install(PROGRAMS sefa-link TYPE SBIN)
install(FILES man/sefa-doctor.1 man/sefa-probe.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES man/sefa-link.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)

set(SYSTEMD_UNIT_DIR lib/systemd/system CACHE STRING "Where systemd finds units")
function(install_unit name LINK_TYPE)
	configure_file(link.service.in ${name}@.service @ONLY)
	install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}@.service DESTINATION ${SYSTEMD_UNIT_DIR})
endfunction()
install_unit(sefa sefa)
install_unit(sefa-efa efa)

set(LIMITS_DIR /etc/security/limits.d CACHE PATH "Where pam_limits finds its settings")
install(FILES limits.conf DESTINATION ${LIMITS_DIR} RENAME sefa.conf)
install(FILES memlock.conf openmpi.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/sefa)

set(WIRESHARK_PLUGIN_DIR /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/wireshark/plugins
	CACHE PATH "Where Wireshark finds Lua plugins")
install(FILES sefa.lua DESTINATION ${WIRESHARK_PLUGIN_DIR})
