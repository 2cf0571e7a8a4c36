add_executable(call_overhead call_overhead.cpp)
target_link_libraries(call_overhead PRIVATE samebits::samebits)

find_package(CUDAToolkit QUIET)
if(TARGET CUDA::nvrtc AND TARGET CUDA::cuda_driver)
  add_executable(transpose transpose.cpp)
  target_include_directories(transpose PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(transpose PRIVATE samebits::samebits CUDA::cuda_driver CUDA::nvrtc)
endif()
