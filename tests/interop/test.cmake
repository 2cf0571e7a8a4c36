target_sources(test_interop PRIVATE ${CMAKE_CURRENT_LIST_DIR}/c_api_checks.c)
set_source_files_properties(interop/c_api_checks.c PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
