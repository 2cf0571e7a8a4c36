target_compile_definitions(test_conformance PRIVATE SAMEBITS_HASHES_FILE="${CMAKE_CURRENT_LIST_DIR}/hashes.txt")

# It takes as long as all the other suites together, so its halves run side by side.
add_test(NAME conformance_second_half COMMAND test_conformance)
set_tests_properties(conformance PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=0")
set_tests_properties(conformance_second_half PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=1")
