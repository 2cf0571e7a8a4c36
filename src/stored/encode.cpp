#include <algorithm>
#include <bit>
#include <unordered_map>

#include "core/overloaded.h"
#include "stored/encoding.h"
#include "stored/json.h"
#include "stored/schema.h"

namespace samebits::stored {
namespace {

using symbolic::Expr;
using symbolic::Number;

class Encoder {
 public:
  Json program(Program& program) {
    Json json = of(program);
    json["kernels"] = std::move(kernels_);
    return json;
  }

 private:
  struct Object {
    void operator()(const std::string& name, const auto& member) { json[name] = encoder.of(member); }
    void operator()(const std::string& name, const auto& member, const auto& usual) {
      if (!(member == usual)) (*this)(name, member);
    }
    void use_symbols(const std::vector<SymbolKind>& /*symbols*/) {}

    Encoder& encoder;
    Json json = Json::object();
  };

  template <class T>
  Json of(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      for (const auto& [known, name] : names_of(value)) {
        if (known == value) return name;
      }
      fail<Error>("internal error: a file has no name for ", static_cast<int>(value));
    } else if constexpr (requires(Object object, T record) { fields(object, record); }) {
      Object object{*this};
      fields(object, const_cast<T&>(value));  // which only reads it
      return std::move(object.json);
    } else {
      return value;
    }
  }

  template <class T>
  Json of(const std::vector<T>& items) {
    Json list = Json::array();
    for (const auto& item : items) list.push_back(of(static_cast<const T&>(item)));
    return list;
  }
  template <class T>
  Json of(const std::optional<T>& value) {
    return value ? of(*value) : Json();
  }
  template <class T>
  Json of(const std::pair<DType, T>& pair) {
    return Json::array({of(pair.first), of(pair.second)});
  }

  static Json of(DType dtype) { return name(dtype); }
  static Json of(Op op) { return info(op).name; }
  static Json of(kernel::Value value) { return value.id; }
  static Json of(const quantization::Format& format) { return format.name; }
  static Json of(const graph::Operation& operation) { return kNodeKinds[operation.index()]; }
  Json of(const std::shared_ptr<const graph::Graph>& body) { return of(*body); }

  Json of(const std::shared_ptr<const kernel::CustomKernel>& kernel) {
    const auto [entry, is_new] = numbers_.try_emplace(kernel.get(), kernels_.size());
    if (is_new) kernels_.push_back(of(*kernel));
    return entry->second;
  }

  Json of(const Expr& expr) {
    Json sum = Json::array({"+"});
    for (const auto& [coefficient, factors] : expr.monomials()) {
      Json product = Json::array({"*"});
      if (coefficient != 1) product.push_back(coefficient);
      for (const symbolic::AtomRef& atom : factors) {
        const bool is_symbol = atom->kind != symbolic::Atom::Kind::Quotient;
        product.push_back(is_symbol ? Json(cat('s', atom->id))
                                    : Json::array({"//", of(atom->dividend), of(atom->divisor)}));
      }
      sum.push_back(product.size() == 2 ? std::move(product[1]) : std::move(product));
    }
    if (expr.constant_term() != 0 || sum.size() == 1) sum.push_back(expr.constant_term());
    return sum.size() == 2 ? std::move(sum[1]) : std::move(sum);
  }

  Json of(const Number& number) {
    const Overloaded spell{
        [&](const Expr& integer) { return of(integer); },
        [](double real) { return Json{{"real_bits", std::bit_cast<std::uint64_t>(real)}}; },
        [](Number::Symbol symbol) { return Json{{"real_symbol", symbol.id}}; },
        [&](const std::shared_ptr<const Number::Combination>& c) {
          return Json{{"real", Json::array({of(c->op), of(c->a), of(c->b)})}};
        },
    };
    return std::visit(spell, number.value());
  }

  Json kernels_ = Json::array();
  std::unordered_map<const kernel::CustomKernel*, std::size_t> numbers_;
};

}  // namespace

std::string encode(Program program) { return print(Encoder().program(program)); }

}  // namespace samebits::stored
