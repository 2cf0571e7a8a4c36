target_compile_definitions(test_conformance PRIVATE SAMEBITS_HASHES_FILE="${CMAKE_CURRENT_LIST_DIR}/hashes.txt"
                           SAMEBITS_RELEASES_DIR="${PROJECT_SOURCE_DIR}/tests/releases")

add_test(NAME a_missing_device_fails_in_ci
         COMMAND ${CMAKE_COMMAND} -E env --unset=SAMEBITS_TEST_DEVICES SAMEBITS_WGPU_LIBRARY=/absent
                 SAMEBITS_TEST_MAY_LACK=cpu,cuda,hip,metal $<TARGET_FILE:test_conformance> --gtest_list_tests)
set_tests_properties(a_missing_device_fails_in_ci PROPERTIES PASS_REGULAR_EXPRESSION "webgpu is missing"
                     FAIL_REGULAR_EXPRESSION "Hashes")
