find_package(Threads REQUIRED)

# The whole library with its internals in view, which the tests of single layers link.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(samebits_internal STATIC ${sources})
target_include_directories(samebits_internal PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(samebits_internal PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(samebits_internal PRIVATE SAMEBITS_VERSION="${PROJECT_VERSION}")

# Each backend finds its own dependencies.
file(GLOB backends CONFIGURE_DEPENDS device/*/backend.cmake)
foreach(backend IN LISTS backends)
  include(${backend})
endforeach()
