add_library(old_wgpu_library MODULE ${CMAKE_CURRENT_LIST_DIR}/old_library.c)
add_dependencies(test_webgpu old_wgpu_library)
target_compile_definitions(test_webgpu PRIVATE SAMEBITS_OLD_WGPU_LIBRARY="$<TARGET_FILE:old_wgpu_library>")
