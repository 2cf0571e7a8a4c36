# The Python package. It is a part of the main build, or a project of its own that links an existing library:
#   cmake -S python -B build/python -DCMAKE_PREFIX_PATH=/where/samebits/is/installed
#   cmake -S python -B build/python -DSAMEBITS_LIBRARY=/path/to/libsamebits.so
# Either way the build folder holds a package that PYTHONPATH can point at.
cmake_minimum_required(VERSION 3.22)
if(NOT TARGET samebits::samebits)
  set(CMAKE_OSX_DEPLOYMENT_TARGET 14.0 CACHE STRING "The oldest macOS, as for the library")
  project(samebits_python LANGUAGES CXX)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  set(SAMEBITS_LIBRARY "" CACHE FILEPATH "A libsamebits built from this source tree")
  if(SAMEBITS_LIBRARY)
    add_library(samebits::samebits SHARED IMPORTED)
    set_target_properties(samebits::samebits PROPERTIES
                          IMPORTED_LOCATION ${SAMEBITS_LIBRARY}
                          INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/../include
                          INTERFACE_COMPILE_FEATURES cxx_std_20)
  else()
    find_package(samebits REQUIRED)
  endif()
endif()

set(Python_FIND_UNVERSIONED_NAMES FIRST)  # the python3 on PATH, not the newest one installed
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/samebits)
file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
include(${CMAKE_CURRENT_SOURCE_DIR}/../cmake/Operations.cmake)
set(operations ${CMAKE_CURRENT_BINARY_DIR}/declared_operations.cpp)
samebits_generate_operations(python ${operations} submodules)
nanobind_add_module(samebits_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN samebits ${sources} ${operations})
set_target_properties(samebits_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                                 INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
target_link_libraries(samebits_python PRIVATE samebits::samebits)
target_include_directories(samebits_python PRIVATE bindings)
if(TARGET samebits_cli)
  target_link_libraries(samebits_python PRIVATE samebits_cli)
  set_source_files_properties(bindings/module.cpp PROPERTIES COMPILE_DEFINITIONS SAMEBITS_HAS_COMMAND)
endif()

# Links, so that an edit to the Python source needs no build.
file(MAKE_DIRECTORY ${package}/lang ${package}/llm ${package}/torch)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/samebits samebits/*.py samebits/py.typed)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/samebits/${module} ${package}/${module} SYMBOLIC)
endforeach()

# The stubs are made from the modules, so they cannot disagree.
foreach(module _core ${submodules})
  list(APPEND stubs ${package}/${module}.pyi)
  add_custom_command(TARGET samebits_python POST_BUILD
                     COMMAND ${Python_EXECUTABLE} -m nanobind.stubgen --quiet --include-private
                             -i ${CMAKE_CURRENT_BINARY_DIR} -m samebits.${module} -o ${package}/${module}.pyi)
endforeach()

if(SKBUILD)
  install(TARGETS samebits_python samebits LIBRARY DESTINATION samebits)
  install(FILES ${stubs} DESTINATION samebits)
endif()
