# Uses a compiler cache and a fast linker where they are installed.
find_program(SAMEBITS_CCACHE ccache)
if(SAMEBITS_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${SAMEBITS_CCACHE})
endif()
find_program(SAMEBITS_MOLD mold)
if(SAMEBITS_MOLD AND CMAKE_BUILD_TYPE STREQUAL "Dev")
  add_link_options(-fuse-ld=mold)
endif()
