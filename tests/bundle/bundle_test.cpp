// Exporting and loading from C++ and C. tests/python/test_export.py goes through the many cases.

#include <gmock/gmock.h>

#include "bundle/scratch_file.h"
#include "samebits/samebits.h"
#include "samebits/samebits.hpp"
#include "support/arrays.h"
#include "support/devices.h"

namespace samebits::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Tree layer(const Tree& arguments) {
  static const Array weights = random_array(DType::Float32, {8, 5}, Mix::Ordinary, 1).to(Device());
  const Array& x = arguments["x"].array();
  return Tree::dict({{"y", softmax(matmul(x, weights) * arguments["scale"].number())}, {"rows", x.shape(0)}});
}

void export_layer(const std::filesystem::path& path) {
  Exporter exporter;
  exporter.add("layer", layer, Tree::dict({{"x", ones({1, 8})}, {"scale", 1.0}}),
               {.bounds = {{1, 64, {{0, 0}}}}});
  exporter.set_metadata("purpose", "a test");
  exporter.write(path);
}

TEST(Bundle, GivesTheSameBitsOnEveryDevice) {
  const ScratchFile file;
  export_layer(file.path);
  const Array x = random_array(DType::Float32, {7, 8}, Mix::Ordinary, 2).to(Device());
  const Tree expected = layer(Tree::dict({{"x", x}, {"scale", 0.3}}));
  for (const Device device : devices_under_test()) {
    const LoadedFunction function = Bundle::load(file.path, {.device = device.name()}).function();
    const Tree results = function(x.to(device), 0.3);
    EXPECT_TRUE(same_bits(results["y"].array(), expected["y"].array())) << device.name();
    EXPECT_EQ(results[1].number(), 7);
    EXPECT_THAT([&] { function(ones({65, 8}, DType::Float32, device), 0.3); },
                ThrowsMessage<ValueError>(HasSubstr("x.shape[0] was exported from 1 to 64")));
  }
}

TEST(Bundle, BadOptionsAddNothing) {
  Exporter exporter;
  const Tree example = Tree::dict({{"x", ones({1, 8})}, {"scale", 1.0}});
  for (const ExportOptions& options : std::vector<ExportOptions>{{.bounds = {{2, 1, {{0, 0}}}}},
                                                                 {.bounds = {{1, 2, {{0, 2}}}}},
                                                                 {.bounds = {{1, 2, {{0}}}}},
                                                                 {.bounds = {{1, 2, {{1}}}}},
                                                                 {.bounds = {{-1, 2, {{0, 0}}}}},
                                                                 {.bounds = {{1, 2, {{0, 0}, {0, -2}}}}},
                                                                 {.donate = {1}},
                                                                 {.keyword_only = 3}})
    EXPECT_THROW(exporter.add("layer", layer, example, options), Error);
  EXPECT_THAT([&] { exporter.write(ScratchFile().path); },
              ThrowsMessage<ValueError>(HasSubstr("no function")));
}

TEST(Bundle, RunsFromC) {
  using Owned = std::unique_ptr<samebits_value, void (*)(samebits_value*)>;
  const auto own = [](samebits_value* value) { return Owned(value, samebits_release); };
  const ScratchFile file;
  samebits_bundle* bundle = nullptr;
  EXPECT_EQ(samebits_load(file.path.c_str(), nullptr, &bundle), SAMEBITS_FILE_ERROR);
  export_layer(file.path);
  const samebits_load_options options{
      .struct_size = sizeof options, .device = "cpu", .run_native_code = false, .copies = true};
  ASSERT_EQ(samebits_load(file.path.c_str(), &options, &bundle), SAMEBITS_OK);

  std::array<float, 16> elements{};
  std::array<std::int64_t, 2> shape{2, 8};
  int releases = 0;
  samebits_value* made = nullptr;
  ASSERT_EQ(samebits_adopt(
                elements.data(), "float32", shape.data(), nullptr, 2, "cpu", true,
                [](void* count) { ++*static_cast<int*>(count); }, &releases, &made),
            SAMEBITS_OK);
  {
    const Owned x = own(made);
    const Owned scale = own(samebits_real(0.5));
    const Owned named =
        own(samebits_dict(std::array{"scale", "x"}.data(), std::array{scale.get(), x.get()}.data(), 2));
    ASSERT_EQ(samebits_bundle_call(bundle, nullptr, nullptr, named.get(), &made), SAMEBITS_OK);
  }
  samebits_release_bundle(bundle);
  EXPECT_EQ(releases, 1);

  const Owned results = own(made);
  const char* key = nullptr;
  ASSERT_EQ(samebits_get_key(results.get(), 0, &key), SAMEBITS_OK);
  ASSERT_EQ(samebits_get_item(results.get(), 0, &made), SAMEBITS_OK);
  const Owned y = own(made);
  samebits_array_info info{};
  info.struct_size = sizeof info;
  ASSERT_EQ(samebits_get_array_info(y.get(), &info), SAMEBITS_OK);
  ASSERT_EQ(samebits_get_shape(y.get(), shape.data(), info.rank), SAMEBITS_OK);
  EXPECT_EQ(cat(key, ' ', info.dtype, ' ', info.device, ' ', join(shape)), "y float32 cpu 2, 5");
  EXPECT_EQ(*static_cast<const float*>(info.host_data), 0.2F);
  EXPECT_EQ(samebits_get_shape(y.get(), shape.data(), 1), SAMEBITS_VALUE_ERROR);
}

}  // namespace
}  // namespace samebits::test
