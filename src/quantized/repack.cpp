#include "quantized/repack.h"

#include <algorithm>
#include <future>
#include <vector>

#include "array/transfer.h"

namespace samebits::quantization {
namespace {

using detail::Access;

/// One row's words of a block, which lie a panel apart.
class InterleavedWords {
 public:
  explicit InterleavedWords(std::uint32_t* first) : first_(first) {}
  std::uint32_t& operator[](std::ptrdiff_t word) const { return first_[word * kPanel]; }

 private:
  std::uint32_t* first_;
};

void write_chunk(const Format& format, int chunk, const std::uint32_t* quads, InterleavedWords words) {
  const int low = format.low_word(chunk);
  const int high = format.high_word(chunk);
  if (format.low_bits == 8) {
    for (int j = 0; j < kQuadsPerChunk; ++j) words[low + j] = quads[j];
    return;
  }
  for (int j = 0; j < 4; ++j)
    words[low + j] = (quads[j] & each_byte(15)) | (quads[j + 4] & each_byte(15)) << 4;

  // The high bits of four quads, `step` bits apart.
  const auto gather = [&](int first, int step) {
    std::uint32_t bits = 0;
    for (int j = 0; j < 4; ++j) bits |= (quads[first + j] >> 4 & each_byte(15)) << j * step;
    return bits;
  };
  if (format.high_bits == 1) words[high] = gather(0, 1) | gather(4, 1) << 4;
  if (format.high_bits == 2) {
    words[high] = gather(0, 2);
    words[high + 1] = gather(4, 2);
  }
}

void write_codes(const Format& format, const Block& block, InterleavedWords words) {
  for (int chunk = 0; chunk < format.chunks(); ++chunk) {
    write_chunk(format, chunk, &block.quads[std::size_t{kQuadsPerChunk} * chunk], words);
  }
  for (int word = format.sub_scale_word(); word < format.words(); ++word) {
    words[word] = block.sub_words[word - format.sub_scale_word()];
  }
}

/// Fills the panels [first, end), counted across all experts. `Scale` is an integer as wide as a scale.
template <class Scale>
void write_panels(Format format, Dimensions size, const BlockReader& read, std::int64_t first,
                  std::int64_t end, std::byte* all_codes, std::byte* all_scales) {
  const std::ptrdiff_t block_words = std::ptrdiff_t{kPanel} * format.words();
  const std::ptrdiff_t block_scales = std::ptrdiff_t{kPanel} * format.scale_count();
  auto* codes = reinterpret_cast<std::uint32_t*>(all_codes) + first * size.blocks * block_words;
  auto* scales = reinterpret_cast<Scale*>(all_scales) + first * size.blocks * block_scales;
  Block block;
  for (std::int64_t panel = first; panel < end; ++panel) {
    const std::int64_t expert = panel / size.panels;
    const std::int64_t top = panel % size.panels * kPanel;
    for (std::int64_t column = 0; column < size.blocks;
         ++column, codes += block_words, scales += block_scales) {
      for (int lane = 0; lane < kPanel; ++lane) {
        if (top + lane < size.rows) {
          read((expert * size.rows + top + lane) * size.blocks + column, block);
        } else {
          block = {};
        }
        write_codes(format, block, InterleavedWords(codes + lane));
        for (int i = 0; i < format.scale_count(); ++i) {
          scales[i * kPanel + lane] = static_cast<Scale>(block.scales[i]);
        }
      }
    }
  }
}

/// Calls `body(first, end)` on equal parts of [0, count). The threads are its own, since a build for GPUs
/// alone has no thread pool.
void share_out(std::int64_t count, std::int64_t parts,
               const std::function<void(std::int64_t, std::int64_t)>& body) {
  std::vector<std::future<void>> others;
  for (std::int64_t part = 1; part < parts; ++part) {
    // A part is deferred to this thread if the system has no more.
    others.push_back(std::async(std::launch::async | std::launch::deferred, body, count * part / parts,
                                count * (part + 1) / parts));
  }
  body(0, count / parts);
  for (std::future<void>& other : others) other.get();
}

/// An array that the host fills: in place if the device shares the host's memory, and else through a copy.
class Destination {
 public:
  Destination(DType dtype, const Shape& shape, detail::DeviceState* device, bool is_placed)
      : array_(array::allocate(array::Geometry::make(dtype, array::extents_of(shape)), device, is_placed)) {
    if (!device->backend().is_host()) staged_ = host::allocate(dtype, array::extents_of(shape));
  }

  std::byte* bytes() { return staged_.bytes.empty() ? Access::data(array_).first() : staged_.bytes.data(); }

  Array finish() {
    const detail::ArrayData& data = Access::data(array_);
    if (!staged_.bytes.empty()) data.device->backend().upload(staged_.bytes, *data.storage);
    return array_;
  }

 private:
  Array array_;
  host::Tensor staged_;
};

}  // namespace

HostBytes::HostBytes(const Array& array) {
  const detail::ArrayData& data = array::concrete(array, "repack");
  const bool is_at_hand = data.device->backend().is_host() && data.geometry->is_contiguous;
  if (!is_at_hand) copy_ = array::to_tensor(array);
  first_ = is_at_hand ? data.first() : copy_.bytes.data();
}

Quantized repack(const Format& format, const Shape& shape, DType dtype, const BlockReader& read,
                 std::optional<Device> device) {
  constexpr std::int64_t kWordsPerThread = 1 << 18;
  const Dimensions size(format, shape);
  detail::DeviceState* state = Access::state(device ? *device : Device());
  const bool is_placed = device.has_value();
  Destination codes(DType::UInt32, size.interleaved(format.words()), state, is_placed);
  Destination scales(format.scale_dtype, size.interleaved(format.scale_count()), state, is_placed);

  if (size.experts > 0 && size.panels > 0 && size.blocks > 0) {
    const std::size_t scale_size = item_size(format.scale_dtype);
    const auto write = scale_size == 1   ? write_panels<std::uint8_t>
                       : scale_size == 2 ? write_panels<std::uint16_t>
                                         : write_panels<std::uint32_t>;
    const std::int64_t panels = size.experts * size.panels;
    const std::int64_t words = panels * size.blocks * format.words() * kPanel;
    const std::int64_t threads = std::clamp<std::int64_t>(words / kWordsPerThread, 1, thread_count());
    share_out(panels, threads, [&](std::int64_t first, std::int64_t end) {
      write(format, size, read, first, end, codes.bytes(), scales.bytes());
    });
  }
  return detail::QuantizedData::make({format, shape, dtype, codes.finish(), scales.finish()});
}

}  // namespace samebits::quantization
