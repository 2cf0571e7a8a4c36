find_library(SAMEBITS_MPFR mpfr REQUIRED NO_CACHE)
target_link_libraries(test_math PRIVATE ${SAMEBITS_MPFR})
