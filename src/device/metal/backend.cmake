if(APPLE)
  set(apple_driver ${CMAKE_CURRENT_LIST_DIR}/apple_driver.mm)
  # CMake compiles a .mm file with the C++ compiler, which takes it for Objective-C++ by its name.
  target_sources(samebits_internal PRIVATE ${apple_driver})
  set_source_files_properties(${apple_driver} PROPERTIES COMPILE_OPTIONS -fobjc-arc SKIP_PRECOMPILE_HEADERS ON)
  target_link_libraries(samebits_internal PUBLIC "-framework Metal" "-framework Foundation")
endif()
