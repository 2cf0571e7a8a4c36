# The vendors' headers, where they are installed, to check our own declarations against. Triton's wheel, which
# comes with PyTorch, has both.
file(GLOB triton_headers $ENV{VIRTUAL_ENV}/lib/python3*/site-packages/triton/backends/*/include)
find_path(SAMEBITS_CUDA_HEADERS cuda.h NO_CACHE
          PATHS $ENV{CUDA_HOME}/include /usr/local/cuda/include ${triton_headers})
find_path(SAMEBITS_HIP_HEADERS hip/hip_deprecated.h NO_CACHE
          PATHS $ENV{ROCM_PATH}/include /opt/rocm/include ${triton_headers})
if(SAMEBITS_CUDA_HEADERS)
  set_source_files_properties(gpu/cuda_declarations_test.cpp PROPERTIES
                              COMPILE_OPTIONS "-DSAMEBITS_HAS_CUDA_HEADER;-idirafter;${SAMEBITS_CUDA_HEADERS}")
endif()
if(SAMEBITS_HIP_HEADERS)
  set_source_files_properties(gpu/hip_declarations_test.cpp PROPERTIES
                              COMPILE_OPTIONS "-D__HIP_PLATFORM_AMD__;-Wno-deprecated-declarations;-idirafter;${SAMEBITS_HIP_HEADERS}")
endif()

add_test(NAME a_missing_tool_fails_in_ci COMMAND test_gpu --gtest_filter=Nvrtc.CompilesEverySample)
set_tests_properties(a_missing_tool_fails_in_ci PROPERTIES PASS_REGULAR_EXPRESSION "1 FAILED TEST"
                     ENVIRONMENT "SAMEBITS_NVRTC_LIBRARY=/absent;SAMEBITS_TEST_MAY_LACK=cuda,hip,metal")
add_test(NAME a_filter_that_runs_nothing_fails COMMAND test_gpu --gtest_filter=Absent.*)
set_tests_properties(a_filter_that_runs_nothing_fails PROPERTIES WILL_FAIL ON)

function(add_fake_nvrtc major minor oldest newest)
  set(fake fake_nvrtc_${major}_${minor})
  add_library(${fake} MODULE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fake_nvrtc.c)
  target_compile_definitions(${fake} PRIVATE MAJOR=${major} MINOR=${minor} OLDEST=${oldest} NEWEST=${newest})
  add_dependencies(test_gpu ${fake})
endfunction()
add_fake_nvrtc(12 0 50 90)
add_fake_nvrtc(12 4 50 90)
add_fake_nvrtc(13 0 75 121)
set_source_files_properties(gpu/libraries_test.cpp PROPERTIES
                            COMPILE_DEFINITIONS SAMEBITS_FAKE_NVRTC="${CMAKE_CURRENT_BINARY_DIR}/libfake_nvrtc_")
