target_sources(test_interop PRIVATE ${CMAKE_CURRENT_LIST_DIR}/c_api_checks.c)
