# The vendors' headers, where they are installed, to check our own declarations against. Triton's wheel, which
# comes with PyTorch, has both.
file(GLOB triton_headers $ENV{VIRTUAL_ENV}/lib/python3*/site-packages/triton/backends/*/include)
find_path(SAMEBITS_CUDA_HEADERS cuda.h PATHS $ENV{CUDA_HOME}/include /usr/local/cuda/include ${triton_headers})
find_path(SAMEBITS_HIP_HEADERS hip/hip_deprecated.h PATHS $ENV{ROCM_PATH}/include /opt/rocm/include ${triton_headers})
if(SAMEBITS_CUDA_HEADERS)
  set_source_files_properties(gpu/cuda_declarations_test.cpp PROPERTIES
                              COMPILE_OPTIONS "-DSAMEBITS_HAS_CUDA_HEADER;-idirafter;${SAMEBITS_CUDA_HEADERS}")
endif()
if(SAMEBITS_HIP_HEADERS)
  set_source_files_properties(gpu/hip_declarations_test.cpp PROPERTIES
                              COMPILE_OPTIONS "-D__HIP_PLATFORM_AMD__;-Wno-deprecated-declarations;-idirafter;${SAMEBITS_HIP_HEADERS}")
endif()
