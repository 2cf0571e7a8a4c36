find_package(Threads REQUIRED)
find_package(nlohmann_json 3.9 CONFIG REQUIRED)
find_path(SAMEBITS_XXHASH_DIR xxhash.h REQUIRED NO_CACHE)  # only its header is used

# The whole library with its internals in view, which the tests of single layers link.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(samebits_internal STATIC ${sources})
target_include_directories(samebits_internal PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(samebits_internal PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(samebits_internal PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(samebits_internal SYSTEM PRIVATE ${SAMEBITS_XXHASH_DIR})
target_compile_definitions(samebits_internal PRIVATE SAMEBITS_VERSION="${PROJECT_VERSION}")
if(CMAKE_BUILD_TYPE STREQUAL "Dev")
  target_precompile_headers(samebits_internal PRIVATE <algorithm> <array> <atomic> <charconv> <functional> <memory>
                            <optional> <span> <stdexcept> <string> <unordered_map> <variant> <vector>)
endif()

# A unity build takes one folder at a time, since layers reuse each other's private names.
set_target_properties(samebits_internal PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder)
  string(MAKE_C_IDENTIFIER "${folder}" group)
  set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
endforeach()
# Dialects are written alike, down to their private names.
set_source_files_properties(emit/c_family/hip.cpp emit/c_family/metal.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The C API's table of operations.
include(${PROJECT_SOURCE_DIR}/cmake/Operations.cmake)
set(operations ${CMAKE_CURRENT_BINARY_DIR}/declared_operations.cpp)
samebits_generate_operations(c ${operations})
target_sources(samebits_internal PRIVATE ${operations})
set_property(SOURCE ${operations} PROPERTY UNITY_GROUP interop)

# g++ 12 crashes when it vectorises std::signbit at -O3.
set_property(SOURCE host/floats.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-tree-vectorize)

# Each backend finds its own dependencies.
file(GLOB backends CONFIGURE_DEPENDS device/*/backend.cmake)
foreach(backend IN LISTS backends)
  include(${backend})
endforeach()

# The library that users link, made of the same objects.
add_library(samebits SHARED $<TARGET_OBJECTS:samebits_internal>)
add_library(samebits::samebits ALIAS samebits)
target_link_libraries(samebits PRIVATE samebits_internal)
target_include_directories(samebits PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(samebits PUBLIC cxx_std_20)
if(NOT SKBUILD)  # a wheel cannot hold the symbolic links of a versioned library
  set_target_properties(samebits PROPERTIES VERSION ${PROJECT_VERSION}
                                            SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()

# Our LLVM must not meet that of JAX, Numba or Triton, so nothing but samebits' own symbols is exported.
if(APPLE)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.darwin)
  target_link_options(samebits PRIVATE LINKER:-exported_symbols_list,${exports} LINKER:-dead_strip)
else()
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # nodelete: worker threads and fork handlers outlive any dlclose.
  target_link_options(samebits PRIVATE LINKER:--version-script=${exports},--as-needed,--gc-sections
                                       LINKER:-Bsymbolic-functions,-z,nodelete)
endif()
set_target_properties(samebits PROPERTIES LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX)
