#pragma once

// The shared library hides every symbol that lacks this mark, its copy of LLVM among them.
#if defined(__GNUC__)
#define SAMEBITS_API __attribute__((visibility("default")))
#else
#define SAMEBITS_API
#endif
