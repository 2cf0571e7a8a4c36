#include "schedule/evaluator.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "schedule/division.h"
#include "schedule/interleaving.h"
#include "schedule/reducer.h"
#include "symbolic/indexing.h"

namespace samebits::schedule {

namespace {

/// The first element of an access that can be one vector.
std::optional<Expr> consecutive(const Writer& w, const Expr& address, int lanes) {
  auto first = w.first_lane(address, lanes);
  return first && (!w.target().is_gpu() || first->is_multiple_of(lanes)) ? first : std::nullopt;
}

}  // namespace

Value load_at(Writer& w, MemoryId memory, const Expr& address, Value mask) {
  const int lanes = w.lanes_of(address);
  const bool has_lane_mask = mask && w.type(mask).lanes > 1;
  if (lanes == 1) return w.load(memory, w.index(address), 1, has_lane_mask ? w.any_lane(mask) : mask);
  if (const auto first = consecutive(w, address, lanes)) return w.load(memory, w.index(*first), lanes, mask);

  const auto backwards = consecutive(w, address + Writer::lane(lanes) * 2 - (lanes - 1), lanes);
  if (!backwards || has_lane_mask) return w.load(memory, w.index(address), lanes, mask);
  std::vector<int> reversed(lanes);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return w.permute(w.load(memory, w.index(*backwards), lanes, mask), std::move(reversed));
}

void report_fault(Writer& w, Value is_bad, Value index, Value extent) {
  const MemoryId record = w.fault_record();
  w.when(w.type(is_bad).lanes > 1 ? w.any_lane(is_bad) : is_bad, [&] {
    const auto put = [&](FaultSlot slot, Value value) {
      w.store(record, w.integer({DType::Int32}, slot), value);
    };
    const auto saturated = [&](Value value) { return w.convert(Op::SaturatingCast, value, DType::Int32); };
    const Reducer greatest(w, Op::Maximum, DType::Int32);
    put(kFaultIndex, greatest.lanes(greatest.or_identity(is_bad, saturated(index))));
    put(kFaultExtent, saturated(extent));
    put(kFaultFlag, w.integer({DType::Int32}, 1));
  });
}

Coordinates::Coordinates(const Fusion& fusion) : fusion_(&fusion) {
  for (int id = 0; id < std::ssize(fusion.variables); ++id)
    values_.push_back(Expr::variable(id, fusion.variables[id].extent));
}

Coordinates& Coordinates::move(std::span<const int> loops, const Expr& position) {
  const Exprs index = symbolic::unflatten(position, fusion_->extents(loops));
  for (std::size_t i = 0; i < loops.size(); ++i) values_[loops[i]] = index[i];
  return *this;
}

Expr Coordinates::locate(const Expr& index) const {
  return index.substitute([&](const symbolic::Atom& atom) {
    return atom.kind == symbolic::Atom::Kind::Variable ? std::optional(values_[atom.id]) : std::nullopt;
  });
}

Evaluator::Evaluator(Writer& writer, const Fusion& fusion)
    : writer_(&writer), fusion_(&fusion), coordinates_(fusion), values_(fusion.terms.size()) {}

Evaluator Evaluator::at(std::span<const int> loops, const Expr& position) const {
  Evaluator moved = *this;
  moved.coordinates_.move(loops, position);
  return moved;
}

void Evaluator::set(TermId id, Value value) {
  values_[id] = value;
  if (fusion_->terms[id].kind != Term::Kind::Bound) return;
  for (int variable = 0; variable < std::ssize(fusion_->variables); ++variable) {
    const auto& [extent, source] = fusion_->variables[variable];
    if (source == id) coordinates_.set(variable, writer_->bind(value, extent));
  }
}

void Evaluator::catch_up(const Evaluator& row) {
  for (TermId id = 0; id < std::ssize(values_); ++id) {
    if (!values_[id] && row.values_[id]) set(id, row.values_[id]);
  }
}

std::vector<TermId> Evaluator::missing(std::span<const TermId> targets) const {
  std::vector<bool> is_needed(values_.size());
  for (const TermId target : targets) is_needed[target] = true;
  std::vector<TermId> ids;
  for (auto id = static_cast<TermId>(values_.size()); id-- > 0;) {
    if (!is_needed[id] || values_[id]) continue;
    ids.push_back(id);
    for (const TermId need : fusion_->needs(fusion_->terms[id])) is_needed[need] = true;
  }
  std::ranges::reverse(ids);
  return ids;
}

Value Evaluator::get(TermId id) {
  if (values_[id]) return values_[id];
  for (const TermId each : missing({&id, 1})) {
    if (!values_[each]) set(each, emit(fusion_->terms[each]));
  }
  return values_[id];
}

void Evaluator::load_for(std::span<const TermId> targets) {
  for (const TermId id : missing(targets)) {
    const Term& term = fusion_->terms[id];
    if (term.kind == Term::Kind::Load && fusion_->needs(term).empty() && !values_[id]) set(id, emit(term));
  }
}

Value Evaluator::emit(const Term& term) {
  Writer& w = *writer_;
  switch (term.kind) {
    case Term::Kind::Constant: return w.constant({term.dtype}, term.bits);
    case Term::Kind::Parameter: return w.argument({term.dtype, *term.number});
    case Term::Kind::Index: return w.cast(w.index(locate(term.index)), term.dtype);
    case Term::Kind::InRange: return emit_in_range(term);
    case Term::Kind::Load: return emit_load(term);
    case Term::Kind::Bound: return emit_bound(term);
    case Term::Kind::Reduce: fail<Error>("internal error: a reduction was needed before its stage");
    case Term::Kind::Product: fail<Error>("internal error: a product was needed before its schedule set it");
    case Term::Kind::Elementwise: break;
  }
  std::vector<Value> operands;
  operands.reserve(term.operands.size());
  for (const TermId operand : term.operands) operands.push_back(values_[operand]);
  if (names_its_result(term.op)) return w.convert(term.op, operands[0], term.dtype);
  return term.op == Op::Divide ? divide(w, operands[0], operands[1]) : w.map(term.op, std::move(operands));
}

Value Evaluator::mask_of(const Term& term) const {
  return writer_->both(mask_, term.mask == fusion::kNoTerm ? Value() : values_[term.mask]);
}

Value Evaluator::emit_load(const Term& term) {
  if (const Value value = emit_interleaved_load(term)) return value;
  Writer& w = *writer_;
  const MemoryId memory = w.memory_of(term.buffer);
  const Expr address = locate(term.index);
  const Value mask = mask_of(term);
  const int lanes = w.lanes_of(address);
  const bool may_be_far = term.mask != fusion::kNoTerm && lanes > 1 && !w.target().is_gpu();
  const auto first = may_be_far ? consecutive(w, address, lanes) : std::nullopt;
  if (!first) return load_at(w, memory, address, mask);
  // A part of a concat may lie far from this point. A CPU takes hundreds of cycles over a masked load from a
  // page that is not mapped, even if every lane is off.
  const Value start = w.index(*first);
  const Value is_used = w.type(mask).lanes > 1 ? w.any_lane(mask) : mask;
  return w.load(memory, w.map(Op::Where, {is_used, start, w.integer(w.type(start), 0)}), lanes, mask);
}

Value Evaluator::emit_interleaved_load(const Term& term) {
  Writer& w = *writer_;
  std::optional<Interleaving> layout = interleaving_of(w, locate(term.index));
  if (!layout) return {};
  const Record record = record_around(*fusion_, term, layout->stride, w.buffer(term.buffer).size);
  layout->first = layout->first - record.own_field;
  const std::vector<Value> fields =
      load_fields(w, w.memory_of(term.buffer), *layout, record.first_safe, record.last_safe, mask_of(term));
  if (fields.empty()) return {};
  for (const auto& [load, field] : record.loads) {
    if (!values_[load]) set(load, fields[field]);
  }
  return fields[record.own_field];
}

Value Evaluator::emit_in_range(const Term& term) {
  Writer& w = *writer_;
  Expr position = locate(term.index);
  // A vector that cannot straddle an edge is in or out as a whole.
  const int lanes = w.lanes_of(position);
  const auto first = w.first_lane(position, lanes);
  if (first && first->is_multiple_of(lanes) && term.extent.is_multiple_of(lanes)) position = *first;

  // Taken as unsigned, a negative position is huge, so one comparison checks both ends.
  const Value value = w.index(position);
  const DType dtype = unsigned_twin(w.type(value).dtype);
  return w.map(Op::Less, {w.bitcast(value, dtype), w.cast(w.index(term.extent), dtype)});
}

Value Evaluator::emit_bound(const Term& term) {
  Writer& w = *writer_;
  const Value given = values_[term.operands[0]];
  if (const Term& source = fusion_->terms[term.operands[0]];
      source.kind == Term::Kind::Elementwise && source.op == Op::Cast) {
    const DType narrow = fusion_->terms[source.operands[0]].dtype;
    const bool is_small = narrow == DType::UInt8 || narrow == DType::UInt16;
    if (is_small && term.extent.constant() > static_cast<std::int64_t>(highest_bits(narrow))) return given;
  }
  const DType dtype = std::max(term.dtype, w.index_dtype(w.type(given).lanes));
  const Value index = w.cast(given, dtype);
  const Value extent = w.cast(w.index(term.extent), dtype);
  const Value zero = w.integer({dtype}, 0);
  const Value from_start =
      w.map(Op::Add, {index, w.map(Op::Where, {w.map(Op::Less, {index, zero}), extent, zero})});
  const Value is_good =
      w.map(Op::Less, {w.bitcast(from_start, unsigned_twin(dtype)), w.bitcast(extent, unsigned_twin(dtype))});
  report_fault(w, w.both(w.apply(Op::Not, {is_good}), mask_of(term)), index, extent);
  return w.map(Op::Where, {is_good, from_start, zero});
}

void Evaluator::prefetch(int loop) const {
  Writer& w = *writer_;
  for (const Term& term : fusion_->terms) {
    if (term.kind != Term::Kind::Load || !term.index.uses(loop) || !fusion_->needs(term).empty()) continue;
    const Expr address = locate(term.index);
    const int lanes = w.lanes_of(address);
    const auto first = w.first_lane(address, lanes);
    for (int lane = 0; first && lane < lanes; lane += kCacheLine / static_cast<int>(item_size(term.dtype))) {
      w.prefetch(w.memory_of(term.buffer), w.index(*first + lane));
    }
  }
}

void Evaluator::store(const Store& store, Value mask, bool may_stream) {
  Writer& w = *writer_;
  Value value = get(store.term);
  const MemoryId memory = w.memory_of(store.buffer);
  const Expr address = locate(store.index);
  const int lanes = w.lanes_of(address);
  mask = w.both(mask_, mask);
  if (lanes == 1) {
    // Every lane would write the same element.
    if (w.type(value).lanes > 1) value = w.extract(value, 0);
    if (mask && w.type(mask).lanes > 1) mask = w.extract(mask, 0);
    return w.store(memory, w.index(address), value, mask);
  }
  const auto first = consecutive(w, address, lanes);
  const bool streams = may_stream && can_stream(store, mask) && first && first->is_multiple_of(lanes);
  w.store(memory, w.index(first.value_or(address)), w.splat(value, lanes), mask,
          streams ? kernel::StoreHint::Streaming : kernel::StoreHint::None);
}

bool Evaluator::can_stream(const Store& store, Value mask) const {
  return !mask && writer_->buffer(store.buffer).kind == fusion::Buffer::Kind::Fresh;
}

bool Evaluator::store_interleaved(std::span<const Store> group, Value mask, bool may_stream) {
  Writer& w = *writer_;
  const std::optional<Interleaving> layout = interleaving_of(w, locate(group.front().index));
  if (!layout || layout->stride != std::ssize(group)) return false;
  std::vector<Value> fields;
  for (const Store& store : group) fields.push_back(w.splat(get(store.term), layout->lanes));
  mask = w.both(mask_, mask);
  store_fields(w, w.memory_of(group.front().buffer), *layout, std::move(fields), mask,
               may_stream && can_stream(group.front(), mask));
  return true;
}

void Evaluator::store_all(std::span<const Store> stores, Value mask, bool may_stream) {
  for (const std::vector<Store>& group : interleaved_stores(stores)) {
    if (group.size() > 1 && store_interleaved(group, mask, may_stream)) continue;
    for (const Store& each : group) store(each, mask, may_stream);
  }
}

}  // namespace samebits::schedule
