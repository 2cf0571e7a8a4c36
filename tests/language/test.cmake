target_include_directories(test_language PRIVATE ${PROJECT_SOURCE_DIR}/examples)

# Each misuse must fail to compile, with its message.
foreach(misuse IN ITEMS "MIXED_TYPES;never mixes types" "STORE_OF_ANOTHER_TYPE;never mixes types"
                        "REAL_WITH_INTEGER;a real number cannot meet" "BRANCH;cannot branch on a kernel's value"
                        "FLOAT_ATOMIC;atomics work on int32_t")
  list(GET misuse 0 name)
  list(GET misuse 1 message)
  add_test(NAME language_rejects_${name}
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${name} -I${PROJECT_SOURCE_DIR}/include
                   ${CMAKE_CURRENT_LIST_DIR}/rejected/misuses.cpp)
  set_tests_properties(language_rejects_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${message}")
endforeach()
