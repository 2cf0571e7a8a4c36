#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

#ifdef __SANITIZE_ADDRESS__
// Running out of memory is under test.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "allocator_may_return_null=1";
}
// Mesa's software Vulkan driver loses 48 bytes for each shader.
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:libvulkan_lvp.so";
}
#endif

#ifdef __SANITIZE_THREAD__
// LLVM is not instrumented, so the atomics that order its lazy initialisation cannot be seen.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "called_from_lib:libLLVM.so";
}
#endif

int main(int argc, char** argv) {
  // A private disk cache, so that no test depends on an earlier run or fills the user's cache.
  std::string cache;
  if (std::getenv("SAMEBITS_CACHE_DIR") == nullptr) {
    cache = testing::TempDir() + "samebits-test-XXXXXX";
    if (mkdtemp(cache.data()) == nullptr) {
      std::perror("cannot make a temporary cache folder");
      return 1;
    }
    setenv("SAMEBITS_CACHE_DIR", cache.c_str(), 1);
  }

  testing::InitGoogleTest(&argc, argv);
  int status = RUN_ALL_TESTS();
  if (GTEST_FLAG_GET(filter) != "*" && testing::UnitTest::GetInstance()->test_to_run_count() == 0) {
    std::puts("the filter matches no test");
    status = 1;
  }

  std::error_code ignored;
  if (!cache.empty()) std::filesystem::remove_all(cache, ignored);
  return status;
}
