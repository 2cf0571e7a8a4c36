#include <algorithm>
#include <bit>
#include <charconv>
#include <set>
#include <utility>

#include "stored/encoding.h"
#include "stored/json.h"
#include "stored/kernels.h"
#include "stored/schema.h"

namespace samebits::stored {
namespace {

using symbolic::Expr;
using symbolic::Number;

constexpr std::size_t kMostProgramBytes = 128 << 20;
constexpr std::size_t kMostProgramValues = 1 << 23;
/// Of a formula, whose algebra takes more than linear time.
constexpr int kMostFormulaValues = 4096;
constexpr std::size_t kMostFormulaTerms = 1024;

class Decoder {
 public:
  Program program(const Json& json, bool is_trusted) {
    for (const Json& each : list(json.at("kernels"))) {
      kernel::CustomKernel kernel;
      read(each, kernel);
      verify_kernel(kernel);
      if (!is_trusted) {
        check_every_index(kernel);
        clear_every_array(kernel);
      }
      kernels_.push_back(std::make_shared<const kernel::CustomKernel>(std::move(kernel)));
    }
    Program program;
    read(json, program);
    return program;
  }

 private:
  struct Fields {
    void operator()(const std::string& name, auto& member) const { decoder.read(json.at(name), member); }
    template <class T, class Usual>
    void operator()(const std::string& name, T& member, const Usual& usual) const {
      if (json.contains(name)) return (*this)(name, member);
      if constexpr (!std::same_as<Usual, Empty>) member = usual;
    }
    void use_symbols(const std::vector<SymbolKind>& symbols) const { decoder.symbols_ = symbols; }

    Decoder& decoder;
    const Json& json;
  };

  static const Json::array_t& list(const Json& json) { return json.get_ref<const Json::array_t&>(); }
  static const std::string& text(const Json& json) { return json.get_ref<const std::string&>(); }
  [[noreturn]] static void unknown(std::string_view what, std::string_view name) {
    damaged("there is no ", what, " '", name.substr(0, 40), "'");
  }

  template <class T>
  void read(const Json& json, T& value) {
    if constexpr (std::is_enum_v<T>) {
      const auto names = names_of(value);
      const auto found = std::ranges::find(names, text(json), &decltype(names)::value_type::second);
      if (found == names.end()) unknown("kind", text(json));
      value = found->first;
    } else if constexpr (std::integral<T> && !std::same_as<T, bool>) {
      const bool fits = json.is_number_unsigned()
                            ? std::in_range<T>(json.get<std::uint64_t>())
                            : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>());
      if (!fits) damaged("its program has a ", json.type_name(), " that is not the integer it should be");
      json.get_to(value);
    } else if constexpr (requires(Fields object) { fields(object, value); }) {
      Fields object{*this, json};
      fields(object, value);
      check(value);
    } else {
      json.get_to(value);
    }
  }

  static void check(const auto& /*record*/) {}
  static void check(const Form& form) {
    using Kind = Tree::Kind;
    const std::size_t key_count = form.kind == Kind::Dict ? form.items.size() : 0;
    const auto is_array = [](const Form& item) { return item.kind == Kind::Array; };
    const bool has_own_items = form.kind == Kind::Weights
                                   ? form.items.size() == 2 && std::ranges::all_of(form.items, is_array)
                                   : form.kind >= Kind::Tuple || form.items.empty();
    if (!has_own_items || form.keys.size() != key_count ||
        std::set(form.keys.begin(), form.keys.end()).size() != key_count || form.shape.size() > kMaxRank ||
        (form.kind == Kind::Number && form.boolean.has_value() == form.formula.has_value()))
      damaged("an argument or a result is not well formed as ", form.kind);
  }

  template <class T>
  T get(const Json& json) {
    if constexpr (std::same_as<T, Number>) {
      return number(json);
    } else if constexpr (std::same_as<T, std::pair<DType, Number>> ||
                         std::same_as<T, std::pair<DType, symbolic::Exprs>>) {
      return {get<DType>(json.at(0)), get<typename T::second_type>(json.at(1))};
    } else if constexpr (std::same_as<T, graph::Node>) {
      graph::Node node{graph::Input{}};
      read(json, node);
      return node;
    } else {
      T value{};
      read(json, value);
      return value;
    }
  }

  template <class T>
  void read(const Json& json, std::vector<T>& items) {
    for (const Json& item : list(json)) items.push_back(get<T>(item));
  }
  template <class T>
  void read(const Json& json, std::optional<T>& value) {
    value = get<T>(json);
  }

  static void read(const Json& json, DType& dtype) {
    const auto* found = std::ranges::find(kAllDTypes, text(json), [](DType each) { return name(each); });
    if (found == kAllDTypes.end()) unknown("dtype", text(json));
    dtype = *found;
  }
  /// The partial operations of the kernel IR are undefined for some operands, so no file may have them.
  static void read(const Json& json, Op& op) {
    const auto row = std::ranges::find(all_ops(), text(json), &OpInfo::name);
    if (row == all_ops().end() || row->op_class == OpClass::Machine) unknown("operation", text(json));
    op = row->op;
  }
  static void read(const Json& json, quantization::Format& format) {
    const quantization::Format* found = quantization::find_format(text(json));
    if (found == nullptr) unknown("format", text(json));
    format = *found;
  }
  void read(const Json& json, kernel::Value& value) { read(json, value.id); }

  template <std::size_t kIndex = 0>
  static void read(const Json& json, graph::Operation& operation) {
    if constexpr (kIndex == kNodeKinds.size()) {
      unknown("kind of node", text(json));
    } else if (text(json) != kNodeKinds[kIndex]) {
      read<kIndex + 1>(json, operation);
    } else if constexpr (std::same_as<std::variant_alternative_t<kIndex, graph::Operation>,
                                      graph::Parameter>) {
      operation = graph::Parameter{Expr()};
    } else {
      operation.emplace<kIndex>();
    }
  }

  void read(const Json& json, std::shared_ptr<const graph::Graph>& body) {
    body = std::make_shared<const graph::Graph>(get<graph::Graph>(json));
  }
  void read(const Json& json, std::shared_ptr<const kernel::CustomKernel>& kernel) {
    const auto position = get<std::size_t>(json);
    if (position >= kernels_.size()) unknown("kernel", cat(position));
    kernel = kernels_[position];
  }

  void read(const Json& json, Number& value) { value = number(json); }
  void read(const Json& json, Expr& expr) {
    int budget = kMostFormulaValues;
    expr = formula(json, budget);
  }

  [[nodiscard]] Expr symbol(const std::string& name) const {
    int id = -1;
    if (name.starts_with('s')) std::from_chars(name.data() + 1, name.data() + name.size(), id);
    if (id < 0 || id >= std::ssize(symbols_) || symbols_[id] == SymbolKind::Real)
      unknown("integer symbol", name);
    return symbols_[id] == SymbolKind::Size ? Expr::size_symbol(id) : Expr::integer_symbol(id);
  }

  Expr formula(const Json& json, int& budget) {
    const auto fail_as_too_long = [] {
      fail<FileError>("it is past a limit: a formula for a size is too long");
    };
    if (--budget < 0) fail_as_too_long();
    if (json.is_string()) return symbol(text(json));
    if (!json.is_array()) return get<std::int64_t>(json);
    const std::string& op = text(json.at(0));
    if (op != "+" && op != "*" && op != "//") unknown("operator", op);
    Expr value = formula(json.at(1), budget);
    for (std::size_t i = 2; i < json.size(); ++i) {
      const Expr next = formula(json[i], budget);
      if (op != "+" && (value.monomials().size() + 1) * (next.monomials().size() + 1) > kMostFormulaTerms)
        fail_as_too_long();
      value = op == "+" ? value + next : op == "*" ? value * next : value / next;
    }
    return value;
  }

  Number number(const Json& json) {
    if (!json.is_object()) return get<Expr>(json);
    if (json.contains("real_bits"))
      return Number::real(std::bit_cast<double>(get<std::uint64_t>(json["real_bits"])));
    if (json.contains("real_symbol")) {
      const int id = get<int>(json["real_symbol"]);
      if (id < 0 || id >= std::ssize(symbols_) || symbols_[id] != SymbolKind::Real)
        unknown("real symbol", cat(id));
      return Number::real_symbol(id);
    }
    const Json& parts = json.at("real");
    return Number::combine(get<Number::Operator>(parts.at(0)), number(parts.at(1)), number(parts.at(2)));
  }

  std::vector<std::shared_ptr<const kernel::CustomKernel>> kernels_;
  /// Of the function that is being read.
  std::vector<SymbolKind> symbols_;
};

}  // namespace

Program decode(std::string_view text, bool is_trusted) {
  if (text.size() > kMostProgramBytes)
    fail<FileError>("it is past a limit: its program may have ", kMostProgramBytes, " bytes");
  try {
    return Decoder().program(parse_within(text, kMostProgramValues, "its program"), is_trusted);
  } catch (const Json::exception& error) {
    damaged("its program is malformed (", error.what(), ')');
  } catch (const ValueError& error) {
    damaged(error.what());
  }
}

}  // namespace samebits::stored
