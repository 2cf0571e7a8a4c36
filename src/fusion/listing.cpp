#include "fusion/listing.h"

#include "core/text.h"

namespace samebits::fusion {
namespace {

std::string definition_of(const Term& term) {
  const std::string operands = term.operands.empty() ? "" : cat(" t", join(term.operands, ", t"));
  switch (term.kind) {
    case Term::Kind::Constant: return cat("bits ", term.bits);
    case Term::Kind::Parameter: return to_string(*term.number);
    case Term::Kind::Index: return to_string(term.index);
    case Term::Kind::InRange: return cat("0 <= ", term.index, " < ", term.extent);
    case Term::Kind::Load: return cat("buffer", term.buffer, '[', term.index, ']');
    case Term::Kind::Bound: return cat("index", operands, " below ", term.extent);
    case Term::Kind::Reduce: return cat("reduce ", term.op, operands);
    case Term::Kind::Product: return "quantised product";
    case Term::Kind::Elementwise: break;
  }
  return cat(term.op, operands);
}

}  // namespace

std::string to_string(const Fusion& fusion) {
  std::string text;
  const auto list_loops = [&](std::string_view role, std::span<const int> loops) {
    for (const int loop : loops) {
      const Expr& extent = fusion.variables[loop].extent;
      text += cat(role, ' ', Expr::variable(loop, extent), " < ", extent, '\n');
    }
  };
  list_loops("row", fusion.rows);
  list_loops("column", fusion.columns);
  for (TermId id = 0; id < std::ssize(fusion.terms); ++id) {
    const Term& term = fusion.terms[id];
    text += cat('t', id, ": ", term.dtype, " = ", definition_of(term),
                term.mask != kNoTerm ? cat(" if t", term.mask) : "", '\n');
  }
  for (const Store& store : fusion.stores)
    text += cat("buffer", store.buffer, '[', store.index, "] = t", store.term, '\n');
  if (fusion.scatter) text += cat("scattered by the key t", fusion.scatter->key, '\n');
  return text;
}

}  // namespace samebits::fusion
