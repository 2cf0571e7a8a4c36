find_package(GTest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(samebits_test_support STATIC ${support_sources})
target_include_directories(samebits_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(samebits_test_support PUBLIC samebits_internal GTest::gtest GTest::gmock)
set_source_files_properties(support/clang.cpp PROPERTIES
                            COMPILE_DEFINITIONS SAMEBITS_TEST_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# GoogleTest's headers and macros are most of what a suite costs to build, and little of what it costs to run.
target_compile_options(samebits_test_support INTERFACE $<$<CONFIG:Dev>:-O0>)
if(SAMEBITS_SANITIZE MATCHES undefined)
  # The same goes for checking each pointer in those macros. The library keeps these checks.
  target_compile_options(samebits_test_support INTERFACE -fno-sanitize=null,alignment,vptr,pointer-overflow)
endif()
# Holds the suites' precompiled header. It is an executable so that it gets their flags.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_executable(samebits_test_headers ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(samebits_test_headers PRIVATE samebits_test_support)
target_precompile_headers(samebits_test_headers PRIVATE <gmock/gmock.h>)

# One executable, test_FOLDER, for each folder that holds *_test.cpp files. A test.cmake there adds to it.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE samebits_test_support)
  target_precompile_headers(test_${folder} REUSE_FROM samebits_test_headers)
  if(folder MATCHES "^(audit|conformance|fuzz|runtime)$")
    # These backends take minutes to compile the suites' kernels, so that part has a command of its own.
    set(slow *webgpu*:*OnWebGpu:*metal_on_host*:*hip_on_host*)
    add_test(NAME ${folder} COMMAND test_${folder} --gtest_filter=-${slow})
    add_test(NAME ${folder}_on_slow_backends COMMAND test_${folder} --gtest_filter=${slow})
  else()
    add_test(NAME ${folder} COMMAND test_${folder})
  endif()
  include(${CMAKE_CURRENT_SOURCE_DIR}/${folder}/test.cmake OPTIONAL)
endforeach()
# The longest start first.
set_tests_properties(conformance conformance_on_slow_backends fuzz gpu sampling PROPERTIES COST 100)

# Built only on request; see docs/accuracy.md.
add_subdirectory(long)
