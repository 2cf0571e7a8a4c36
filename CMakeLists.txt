cmake_minimum_required(VERSION 3.22)
project(samebits VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A JIT compiler that fuses array code into bit-exact kernels")

option(SAMEBITS_BUILD_TESTS "Build the tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# A contracted a*b+c in the reference interpreter would break the contract it stands for.
add_compile_options(-Wall -Wextra -ffp-contract=off)

if(CMAKE_BUILD_TYPE STREQUAL "Dev")
  include(cmake/QuickBuilds.cmake)
endif()

add_subdirectory(src)
if(SAMEBITS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
