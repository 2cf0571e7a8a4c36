# samebits_generate_operations(c|python SOURCE [PRINTED])
#
# Writes SOURCE from the operations' declarations, and sets PRINTED to what the generator prints. It runs while
# configuring, so that tools which only read the compile commands find the file, and again when a header changes.
function(samebits_generate_operations kind source)
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  set(generator_python ${Python_EXECUTABLE})
  if(NOT generator_python)
    find_program(samebits_python3 NAMES python3 python NO_CACHE REQUIRED)
    set(generator_python ${samebits_python3})
  endif()
  execute_process(COMMAND ${generator_python} -B -E -m operations ${kind} ${source} WORKING_DIRECTORY ${root}/tools
                  RESULT_VARIABLE status OUTPUT_VARIABLE printed ERROR_VARIABLE errors)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Cannot read the operations with ${generator_python} (${status}):\n ${errors}")
  endif()
  if(ARGC GREATER 2)
    set(${ARGV2} ${printed} PARENT_SCOPE)
  endif()
  file(GLOB_RECURSE inputs CONFIGURE_DEPENDS ${root}/include/*.h ${root}/tools/operations/*.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
endfunction()
