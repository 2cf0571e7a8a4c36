add_executable(call_overhead call_overhead.cpp)
target_link_libraries(call_overhead PRIVATE samebits::samebits)
