# Each example is a program, and a test where tests are built.
file(GLOB examples CONFIGURE_DEPENDS *.c *.cpp)
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE samebits::samebits)
  if(name STREQUAL "generate")
    continue()  # it needs a model, which tests/python/test_llm_export.py gives it
  endif()
  add_test(NAME example_${name} COMMAND example_${name})
  set_tests_properties(example_${name} PROPERTIES
                       ENVIRONMENT SAMEBITS_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endforeach()
