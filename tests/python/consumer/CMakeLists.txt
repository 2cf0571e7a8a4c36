# A user's project, which test_packaging.py builds against an installed and a fetched samebits.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(samebits GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(samebits)
else()
  find_package(samebits 0.1 REQUIRED)
endif()

add_executable(min_p ../../../examples/min_p.cpp)
target_link_libraries(min_p PRIVATE samebits::samebits)
