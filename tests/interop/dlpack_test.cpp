#include "samebits/dlpack.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "core/dtypes.h"
#include "interop/dlpack_abi.h"
#include "samebits/ops.h"

// The layout itself is tested against NumPy, PyTorch and JAX in tests/python.
namespace samebits {
namespace {

using testing::ElementsAre;

/// Another library's tensor, which counts the calls of its deleter.
struct Foreign {
  std::array<float, 5> memory{0, 1, 2, 3, 4};
  std::array<std::int64_t, 2> shape{2, 2};
  int deletions = 0;
  dlpack::VersionedTensor managed{
      .manager = this,
      .deleter = [](dlpack::VersionedTensor* self) { ++static_cast<Foreign*>(self->manager)->deletions; },
      .flags = 0,
      .tensor = {
          memory.data(), {}, 2, {dlpack::TypeCode::Float, 32, 1}, shape.data(), nullptr, sizeof(float)}};

  Array take() { return from_dlpack(reinterpret_cast<DLManagedTensorVersioned*>(&managed)); }
};

TEST(DLPack, HonoursTheOffsetAndDeletesAfterTheLastUse) {
  Foreign foreign;
  {
    const Array row = slice(foreign.take(), {1});
    EXPECT_THAT(row.to_vector<float>(), ElementsAre(3, 4));
    EXPECT_EQ(foreign.deletions, 0);
  }
  EXPECT_EQ(foreign.deletions, 1);
}

template <class Exception>
void expect_refused(void (*spoil)(dlpack::VersionedTensor&)) {
  Foreign foreign;
  spoil(foreign.managed);
  EXPECT_THROW(foreign.take(), Exception);
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(DLPack, DeletesWhatItRefuses) {
  expect_refused<ValueError>([](auto& managed) { managed.major = 2; });
  expect_refused<ValueError>([](auto& managed) { managed.tensor.ndim = -1; });
  expect_refused<ValueError>([](auto& managed) { managed.tensor.shape[0] = -2; });
  expect_refused<ValueError>([](auto& managed) { managed.tensor.data = nullptr; });
  expect_refused<TypeError>([](auto& managed) { managed.tensor.dtype.lanes = 4; });
  expect_refused<DeviceError>([](auto& managed) { managed.tensor.device.type = DLPackDevice::kWebGpu; });
}

TEST(DLPack, EveryDTypeSurvivesBothFormats) {
  for (const DType dtype : kAllDTypes) {
    const Array x = flip(zeros({2, 3}, dtype, "reference").copy());
    for (const Array& back : {from_dlpack(to_dlpack(x)), from_dlpack(to_legacy_dlpack(x))}) {
      EXPECT_EQ(back.dtype(), dtype);
      EXPECT_EQ(back.data(), x.data());
      EXPECT_THAT(back.strides(), ElementsAre(-3, -1));
    }
  }
}

}  // namespace
}  // namespace samebits
