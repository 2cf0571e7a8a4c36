# Uses a compiler cache and a fast linker where they are installed.
find_program(SAMEBITS_CCACHE ccache NO_CACHE)
if(SAMEBITS_CCACHE)
  # The first setting admits precompiled headers. The second spares a miss its run of the preprocessor. The third
  # lets pip, which builds in a new folder each time, reuse the objects of the unity files that CMake writes there.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1
      CCACHE_BASEDIR=${CMAKE_BINARY_DIR} ${SAMEBITS_CCACHE})
endif()
find_program(SAMEBITS_MOLD mold NO_CACHE)
if(SAMEBITS_MOLD AND NOT APPLE AND CMAKE_BUILD_TYPE STREQUAL "Dev")
  add_link_options(-fuse-ld=mold)
endif()
