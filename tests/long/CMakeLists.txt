find_package(CLI11 REQUIRED)

add_executable(long_accuracy EXCLUDE_FROM_ALL accuracy.cpp estimator.cpp sweep.cpp ../math/oracle.cpp)
target_include_directories(long_accuracy PRIVATE ..)
target_link_libraries(long_accuracy PRIVATE samebits_internal CLI11::CLI11 ${SAMEBITS_MPFR})
# Their loops run 2^32 times a function, so they must vectorise in every build type.
set_source_files_properties(estimator.cpp sweep.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=native;-fno-trapping-math")
