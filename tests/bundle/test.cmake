find_package(nlohmann_json CONFIG REQUIRED)
target_compile_definitions(test_bundle PRIVATE SAMEBITS_SAMPLE="${PROJECT_SOURCE_DIR}/tests/bundle/export-1.samebits")
target_link_libraries(test_bundle PRIVATE nlohmann_json::nlohmann_json)
