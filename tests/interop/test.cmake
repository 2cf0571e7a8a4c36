target_sources(test_interop PRIVATE ${CMAKE_CURRENT_LIST_DIR}/c_api_checks.c)
set_source_files_properties(interop/c_api_checks.c PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB torch_headers $ENV{VIRTUAL_ENV}/lib/python3*/site-packages/torch/include)
find_path(SAMEBITS_DLPACK_HEADERS ATen/dlpack.h NO_CACHE PATHS ${torch_headers})
if(SAMEBITS_DLPACK_HEADERS)
  set_source_files_properties(interop/declarations_test.cpp PROPERTIES
                              COMPILE_OPTIONS "-DSAMEBITS_HAS_DLPACK_HEADER;-idirafter;${SAMEBITS_DLPACK_HEADERS}")
endif()
