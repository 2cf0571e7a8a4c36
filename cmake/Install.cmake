# The library, its headers, and the files by which find_package and pkg-config find them.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/samebits)
install(TARGETS samebits EXPORT samebits)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/samebits TYPE INCLUDE)
install(EXPORT samebits NAMESPACE samebits:: FILE samebitsConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(samebitsConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/samebitsConfigVersion.cmake DESTINATION ${package_dir})

# Paths are relative to the installed files, so the prefix can be chosen at install time and moved later.
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/samebits.pc.in samebits.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/samebits.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET samebits_command)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(samebits_command PROPERTIES
                        INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${bin_to_lib})
  install(TARGETS samebits_command)
endif()
