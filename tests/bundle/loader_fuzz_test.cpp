// Whatever a file holds, loading and running it gives a result or an Error.
//   SAMEBITS_FUZZ_SEED   the first seed
//   SAMEBITS_FUZZ_COUNT  how many files each test makes

#include <cstdlib>
#include <fstream>
#include <random>

#include "bundle/scratch_file.h"
#include "samebits/samebits.hpp"
#include "stored/container.h"
#include "stored/encoding.h"
#include "stored/json.h"

namespace samebits::test {
namespace {

using stored::Json;

std::uint64_t setting(const char* name, std::uint64_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : usual;
}

template <class Body>
void for_each_seed(const Body& body) {
  const std::uint64_t first = setting("SAMEBITS_FUZZ_SEED", 0);
  for (std::uint64_t seed = first; seed < first + setting("SAMEBITS_FUZZ_COUNT", 600); ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    std::mt19937_64 random(seed);
    body(random);
  }
}

TEST(LoaderFuzz, NoChangedByteGoesUnnoticed) {
  const ScratchFile file;
  const stored::MappedFile sample(SAMEBITS_SAMPLE);
  const std::string description = Bundle::describe(SAMEBITS_SAMPLE);
  for_each_seed([&](std::mt19937_64& random) {
    constexpr std::size_t kHeader = 8192;
    std::string bytes(reinterpret_cast<const char*>(sample.bytes().data()), sample.bytes().size());
    const std::size_t at = random() % (random() % 2 == 0 ? kHeader : bytes.size());
    bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8);
    if (random() % 4 == 0) bytes.resize(at);
    std::ofstream(file.path, std::ios::binary) << bytes;
    try {
      EXPECT_EQ(Bundle::describe(file.path),
                description);  // as when only the spelling of a pad's dtype changed
    } catch (const FileError& error) {
      EXPECT_NE(std::string(error.what()).find(": it is "), std::string::npos) << error.what();
    }
  });
}

using Places = std::vector<std::pair<std::string, Json*>>;

/// Each value, with the name of the field that it is in.
void collect(Json& json, const std::string& field, Places& places) {
  places.emplace_back(field, &json);
  if (!json.is_structured()) return;
  for (auto item = json.begin(); item != json.end(); ++item)
    collect(*item, json.is_object() ? item.key() : field, places);
}

/// Returns whether the sizes are still small enough to run.
bool mutate(Json& program, std::mt19937_64& random) {
  Places places;
  collect(program, "", places);
  const auto [field, place] = places[1 + random() % (places.size() - 1)];
  const auto pick = [&](const auto& items) { return items[random() % items.size()]; };
  const std::uint64_t way = random() % 8;
  if (way == 0) {
    *place = pick(std::vector<Json>{INT64_MAX, INT64_MIN, INT32_MAX, UINT64_MAX, 1LL << 40, -(1LL << 31)});
    return false;
  }
  if (way == 1) {
    *place = pick(
        std::vector<Json>{nullptr, true, 0.5, "s0", "s1", Json::array(), Json::object(), {"//", "s0", 0}});
  } else if (way == 2 && place->is_structured() && !place->empty()) {
    place->erase(std::next(place->begin(), static_cast<std::ptrdiff_t>(random() % place->size())));
  } else if (way < 6 && place->is_number_integer() && place->get<std::int64_t>() < 4096) {
    *place = place->get<std::int64_t>() + pick(std::array{-2, -1, 1, 2, 16});
  } else if (place->is_boolean()) {
    *place = !place->get<bool>();
  } else {
    // What the same field holds elsewhere is the likeliest to get past the first checks.
    std::erase_if(places, [&, field = field](const auto& each) { return each.first != field; });
    *place = Json(*pick(places).second);
  }
  return true;
}

Tree argument_for(const stored::Form& form, symbolic::Bindings values, Device device) {
  using Kind = Tree::Kind;
  if (form.kind == Kind::Array) {
    const std::vector<std::int64_t> sizes = symbolic::evaluate(form.shape, values);
    return ones({sizes.begin(), sizes.end()}, form.dtype, device).copy();
  }
  if (form.kind == Kind::Weights) return quantize(ones({40, 32}, DType::Float32, device), "Q8_0");
  if (form.kind == Kind::Text) return form.text;
  if (form.boolean) return *form.boolean;
  if (form.formula && form.formula->integer() != nullptr) return form.formula->integer()->evaluate(values);
  if (form.formula) return form.formula->evaluate(values);
  std::vector<Tree> items;
  items.reserve(form.items.size());
  for (const stored::Form& item : form.items) items.push_back(argument_for(item, values, device));
  return form.kind == Kind::None ? Tree() : Tree::list(std::move(items));
}

TEST(LoaderFuzz, AChangedProgramIsRefusedOrRunsSafely) {
  const ScratchFile file;
  const stored::Container sample(SAMEBITS_SAMPLE);
  const Json whole = Json::parse(sample.text(stored::kProgram));
  int refused = 0;
  int run = 0;
  for_each_seed([&](std::mt19937_64& random) {
    const Json& function = whole["functions"][random() % whole["functions"].size()];
    Json program{{"metadata", Json::object()},
                 {"binaries", Json::array()},
                 {"functions", Json::array({function})},
                 {"kernels", function["name"] == "hand_written" ? whole["kernels"] : Json::array()}};
    std::map<std::string, stored::Entry> arrays;
    for (const Json& branch : function["branches"]) {
      for (const std::string name : branch["arrays"]) {
        const stored::Tensor& tensor = sample[name];
        arrays[name] = {name, tensor.dtype, tensor.shape, [&tensor](auto&) { return tensor.bytes; }};
      }
    }
    const bool is_small = mutate(program, random);
    std::vector entries{stored::entry_of_text(stored::kProgram, program.dump())};
    for (const auto& [name, entry] : arrays) entries.push_back(entry);
    stored::write_container(file.path, entries);

    try {
      Bundle::describe(file.path);
      const Bundle bundle = Bundle::load(file.path, {.device = random() % 4 == 0 ? "cpu" : "reference"});
      if (!is_small || function["name"] == "loops")
        return bundle.function().prepare();  // a changed loop need not end
      const stored::Overload overload = stored::decode(program.dump(), false).functions.front();
      const Tree arguments =
          argument_for(overload.arguments, overload.branches.back().example, bundle.device());
      std::ignore = bundle.function().call(arguments.items(), overload.arguments.keys);
      ++run;
    } catch (const Error& error) {
      EXPECT_EQ(std::string(error.what()).find("internal error"), std::string::npos) << error.what();
      ++refused;
    }
  });
  EXPECT_GT(refused, run / 10);
  EXPECT_GT(run, refused / 10);
}

}  // namespace
}  // namespace samebits::test
