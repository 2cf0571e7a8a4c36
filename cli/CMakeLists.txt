find_package(CLI11 CONFIG QUIET)
find_package(nlohmann_json CONFIG REQUIRED)
if(NOT CLI11_FOUND)
  message(STATUS "Not building the samebits command: it needs CLI11")
  return()
endif()

# A library, so that the Python package's script runs the same code.
add_library(samebits_cli STATIC audit_command.cpp command.cpp devices_command.cpp terminal.cpp)
target_include_directories(samebits_cli PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(samebits_cli PUBLIC samebits PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(samebits_cli PRIVATE SAMEBITS_VERSION="${PROJECT_VERSION}")
# These headers are slow to optimise, and nothing here is worth it.
target_compile_options(samebits_cli PRIVATE -O0)

add_executable(samebits_command main.cpp)
set_target_properties(samebits_command PROPERTIES OUTPUT_NAME samebits)
target_link_libraries(samebits_command PRIVATE samebits_cli)
