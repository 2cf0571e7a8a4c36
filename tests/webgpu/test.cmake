add_library(old_wgpu_library MODULE ${CMAKE_CURRENT_LIST_DIR}/old_library.c)
add_dependencies(test_webgpu old_wgpu_library)
target_compile_definitions(test_webgpu PRIVATE SAMEBITS_OLD_WGPU_LIBRARY="$<TARGET_FILE:old_wgpu_library>")

file(GLOB wgpu_resources $ENV{VIRTUAL_ENV}/lib/python3*/site-packages/wgpu/resources)
find_path(SAMEBITS_WGPU_HEADERS wgpu.h NO_CACHE PATHS ${wgpu_resources})
if(SAMEBITS_WGPU_HEADERS)
  set_source_files_properties(webgpu/declarations_test.cpp PROPERTIES
                              COMPILE_OPTIONS "-DSAMEBITS_HAS_WGPU_HEADER;-idirafter;${SAMEBITS_WGPU_HEADERS}")
endif()
