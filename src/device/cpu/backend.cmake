option(SAMEBITS_WITH_LLVM "Build the CPU backend, which needs LLVM and oneTBB" ON)
string(COMPARE NOTEQUAL "${CMAKE_BUILD_TYPE}" "Dev" link_statically)
option(SAMEBITS_STATIC_LLVM "Link LLVM statically, which starts faster and links slower" ${link_statically})

if(NOT SAMEBITS_WITH_LLVM)
  file(GLOB cpu_sources ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
  set_source_files_properties(${cpu_sources} PROPERTIES HEADER_FILE_ONLY ON)
  return()
endif()

find_program(SAMEBITS_LLVM_CONFIG
  NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config-18 llvm-config-17 llvm-config-16
        llvm-config-15 llvm-config
  PATHS /opt/homebrew/opt/llvm@19/bin /opt/homebrew/opt/llvm/bin /usr/local/opt/llvm/bin NO_CACHE)
if(NOT SAMEBITS_LLVM_CONFIG)
  message(FATAL_ERROR "The CPU backend needs LLVM 15 or later. Install it, point SAMEBITS_LLVM_CONFIG at its "
                      "llvm-config, or configure with -DSAMEBITS_WITH_LLVM=OFF.")
endif()

function(ask_llvm answer)
  execute_process(COMMAND ${SAMEBITS_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${answer} ${output} PARENT_SCOPE)
endfunction()

ask_llvm(llvm_version --version)
if(llvm_version VERSION_LESS 15)
  message(FATAL_ERROR "${SAMEBITS_LLVM_CONFIG} is LLVM ${llvm_version}, and the CPU backend needs 15 or later.")
endif()
ask_llvm(llvm_headers --includedir)
if(SAMEBITS_STATIC_LLVM)
  ask_llvm(llvm_libraries --link-static --libfiles orcjit native irreader passes)
  ask_llvm(llvm_system_libraries --link-static --system-libs)
  # llvm-config also lists what only its other components use, which need not be installed.
  list(FILTER llvm_system_libraries EXCLUDE REGEX "xml2|z3|edit|curl")
  # Homebrew's says -lzstd, and Apple's linker does not look in Homebrew's folders.
  if("-lzstd" IN_LIST llvm_system_libraries)
    find_library(SAMEBITS_ZSTD zstd REQUIRED PATHS /opt/homebrew/lib /usr/local/lib NO_CACHE)
    list(TRANSFORM llvm_system_libraries REPLACE "^-lzstd$" ${SAMEBITS_ZSTD})
  endif()
else()
  ask_llvm(llvm_libraries --link-shared --libfiles)
endif()

find_package(TBB REQUIRED)
target_include_directories(samebits_internal SYSTEM PRIVATE ${llvm_headers})
target_link_libraries(samebits_internal PUBLIC ${llvm_libraries} ${llvm_system_libraries} TBB::tbb)
set_property(SOURCE device/host.cpp APPEND PROPERTY COMPILE_DEFINITIONS SAMEBITS_WITH_LLVM)

# ThreadSanitizer cannot follow oneTBB's scheduler, so the one file that uses it states its orderings by hand.
if(SAMEBITS_SANITIZE MATCHES "thread" OR CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  set_property(SOURCE device/cpu/parallel.cpp APPEND PROPERTY COMPILE_OPTIONS
               -fno-sanitize=thread -DSAMEBITS_THREAD_SANITIZER)
  set_property(SOURCE device/cpu/parallel.cpp PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endif()
