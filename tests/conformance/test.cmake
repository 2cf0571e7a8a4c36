target_compile_definitions(test_conformance PRIVATE SAMEBITS_HASHES_FILE="${CMAKE_CURRENT_LIST_DIR}/hashes.txt")
