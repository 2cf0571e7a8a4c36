find_program(SAMEBITS_CLANG NAMES clang-19 clang-20 clang-21 clang NO_CACHE)
find_program(SAMEBITS_LLD NAMES ld.lld-19 ld.lld-20 ld.lld-21 ld.lld NO_CACHE)
find_program(SAMEBITS_QEMU_AARCH64 NAMES qemu-aarch64 qemu-aarch64-static NO_CACHE)
if(SAMEBITS_CLANG)
  execute_process(COMMAND ${SAMEBITS_CLANG} -dumpversion OUTPUT_VARIABLE clang_version OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(clang_version VERSION_LESS 15)  # it cannot read the IR, whose pointers are opaque
    set(SAMEBITS_CLANG SAMEBITS_CLANG-NOTFOUND)
  endif()
endif()
set_property(SOURCE cpu/aarch64.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  SAMEBITS_CLANG="${SAMEBITS_CLANG}" SAMEBITS_LLD="${SAMEBITS_LLD}" SAMEBITS_QEMU_AARCH64="${SAMEBITS_QEMU_AARCH64}"
  SAMEBITS_AARCH64_DRIVER="${CMAKE_CURRENT_LIST_DIR}/aarch64_driver.c")
