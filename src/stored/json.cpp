#include "stored/json.h"

#include "stored/records.h"

namespace samebits::stored {
namespace {

/// Parsing takes about a hundred bytes for a value, and reading takes a frame of the stack for a level.
class Counter final : public Json::json_sax_t {
 public:
  Counter(std::size_t most_values, std::string_view what) : most_values_(most_values), what_(what) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(std::int64_t /*value*/) override { return count(); }
  bool number_unsigned(std::uint64_t /*value*/) override { return count(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return count(); }
  bool string(std::string& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool key(std::string& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    damaged(what_, " stops being JSON at byte ", position);
  }

 private:
  static constexpr int kDeepest = 640;

  bool count() {
    if (++values_ > most_values_)
      fail<FileError>("it is past a limit: ", what_, " may hold ", most_values_, " values");
    return true;
  }
  bool enter() {
    if (++depth_ > kDeepest) fail<FileError>("it is past a limit: ", what_, " may nest ", kDeepest, " deep");
    return count();
  }

  std::size_t most_values_;
  std::string_view what_;
  std::size_t values_ = 0;
  int depth_ = 0;
};

}  // namespace

Json parse_within(std::string_view text, std::size_t most_values, std::string_view what) {
  Counter counter(most_values, what);
  Json::sax_parse(text, &counter);
  return Json::parse(text);
}

std::string print(const Json& json) {
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    fail<ValueError>("the names, texts and metadata of an exported file must be UTF-8");
  }
}

}  // namespace samebits::stored
