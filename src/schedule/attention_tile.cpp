#include "schedule/attention_tile.h"

#include "core/integers.h"
#include "core/text.h"
#include "schedule/reducer.h"

namespace samebits::schedule {
namespace {

using math::attention::flushed;
using math::attention::kSegment;

int group_of(const AttentionStep& step) { return step.rules.sizes.heads / step.rules.sizes.key_heads; }
bool is_ragged(const AttentionStep& step) {
  return step.rules.position_of(graph::Attention::Operand::QueryEnds).has_value();
}

/// Those of each sequence, if they have equal shares, and otherwise their average.
Expr queries_of_a_sequence(const AttentionStep& step) {
  return step.rules.is_paged() ? step.queries / step.sequences : step.queries;
}

/// A sequence's last tile may be short, unless tiles never hold more than one query.
int spare_tiles(const AttentionStep& step, int rows) { return group_of(step) % rows == 0 ? 0 : 1; }

}  // namespace

Expr AttentionGrid::tiles(const AttentionStep& step) const {
  if (!is_ragged(step))
    return step.sequences * symbolic::divide_up(queries_of_a_sequence(step) * group_of(step), rows);
  return step.queries * group_of(step) / rows + (step.sequences + 1) * spare_tiles(step, rows);
}

int rows_for_a_sequence(const AttentionStep& step, int fewest, int most, Planner& p) {
  const Expr all = step.queries * group_of(step);
  const Expr sequences = step.rules.is_paged() ? step.sequences : 1;
  int rows = fewest;
  // Each class of symbolic sizes is a kernel to compile, so beyond one query they are few.
  while (rows < most && p.assumptions().less(sequences * rows, all))
    rows *= all.constant() || rows < group_of(step) ? 2 : 4;
  return std::min(rows, most);
}

void choose_splits(AttentionGrid& grid, const AttentionStep& step, int workgroups, Planner& p) {
  if (step.part != AttentionStep::Part::Segments) return;
  int splits = workgroups;
  while (splits > 4 && p.assumptions().less(4 * workgroups, grid.workgroups(step) * splits * 2)) splits /= 4;
  splits = p.choose("splits", splits, {1, 4, 16, 64});
  // A start that is no multiple of a segment is rare, and then gives one workgroup a second segment.
  const Expr segments = symbolic::divide_up(step.capacity, kSegment);
  grid.splits = p.assumptions().at_most(segments, splits) ? segments : splits;
}

AttentionTile::AttentionTile(Writer& w, const AttentionStep& step, const AttentionGrid& grid)
    : w_(w), step_(step), sizes_(step.rules.sizes), grid_(grid), group_(group_of(step)) {
  const Expr tiles = grid.tiles(step);
  const Expr id = w.workgroup(grid.workgroups(step));
  key_head_ = w.bind(w.index(id % sizes_.key_heads), sizes_.key_heads);
  const Expr rest = w.bind(w.index(id / sizes_.key_heads), tiles * grid.splits);
  split_ = w.bind(w.index(rest % grid.splits), grid.splits);
  // Under a causal mask the last tiles have the most keys, so they go first.
  const Expr tile = w.bind(w.index(tiles - 1 - rest / grid.splits), tiles);
  is_ragged(step) ? find_ragged_sequence(tile) : find_even_sequence(tile);
  rows_ = minimum(queries_ * group_ - first_row_, Int(grid.rows));

  length_ = as_int(step.capacity);
  if (step.rules.is_paged()) {
    given_length_ = Int(load(Operand::Lengths, {sequence_}));
    length_ = select(is_padding_ | (given_length_ < 0) | (given_length_ > length_), 0, given_length_);
  }
  const bool has_starts = step.rules.position_of(Operand::Starts).has_value();
  phase_ = has_starts ? Int(load(Operand::Starts, {sequence_})) & (kSegment - 1)
                      : as_int(step.rules.start % kSegment);
  keys_ = {keys_of(query_of(0)).first, keys_of(query_of(grid.rows - 1)).end};
}

void AttentionTile::find_even_sequence(const Expr& tile) {
  const Expr queries = queries_of_a_sequence(step_);
  const Expr tiles = symbolic::divide_up(queries * group_, grid_.rows);
  sequence_ = w_.bind(w_.index(tile / tiles), step_.sequences);
  queries_ = as_int(queries);
  first_token_ = step_.rules.is_paged() ? as_int(sequence_ * queries) : 0;
  first_row_ = as_int((tile - sequence_ * tiles) * grid_.rows);
}

/// 0 for -1, and all the tokens for the padding. It is in range even if the counts are not.
AttentionTile::Int AttentionTile::end_of_queries(Int sequence) const {
  const Int sequences = as_int(step_.sequences);
  const Int tokens = as_int(step_.queries);
  const Int nearest = minimum(maximum(sequence, Int(0)), sequences - 1);
  const Int end(load(Operand::QueryEnds, {w_.bind(nearest.value(), step_.sequences)}));
  return select(sequence < 0, 0,
                select(sequence == sequences, tokens, minimum(maximum(end, Int(0)), tokens)));
}

void AttentionTile::find_ragged_sequence(const Expr& tile) {
  const Int sequences = as_int(step_.sequences);
  // The search cannot be trusted on bad counts, so the tiles share out the checking of them.
  w_.repeat(w_.index(tile), w_.index(step_.sequences), w_.index(grid_.tiles(step_)), [&](Value number) {
    const Int first = end_of_queries(Int(w_.cast(number, DType::Int32)) - 1);
    const Int end(load(Operand::QueryEnds, {w_.bind(number, step_.sequences)}));
    static_cast<void>(checked(end - first, as_int(step_.queries) - first + 1));
    static_cast<void>(
        checked(Int(load(Operand::Lengths, {w_.bind(number, step_.sequences)})), as_int(step_.capacity) + 1));
  });

  const auto first_tile = [&](Int sequence) {
    return (end_of_queries(sequence - 1) * group_ >> exponent_of(grid_.rows)) +
           sequence * spare_tiles(step_, grid_.rows);
  };
  // A binary search for the last sequence that starts at or before the tile.
  const Value low = w_.variable(Int(0).value());
  const Value high = w_.variable(sequences.value());
  w_.begin_loop();
  const Range open{Int(w_.read(low)), Int(w_.read(high))};
  w_.break_if((open.first >= open.end).value());
  const Int middle = open.end - ((open.end - open.first) >> 1);
  const auto has_started = first_tile(middle) <= as_int(tile);
  w_.write(low, select(has_started, middle, open.first).value());
  w_.write(high, select(has_started, open.end, middle - 1).value());
  w_.end();

  const Int found(w_.read(low));
  is_padding_ = found == sequences;
  sequence_ = w_.bind(minimum(found, sequences - 1).value(), step_.sequences);
  first_token_ = end_of_queries(found - 1);
  queries_ = end_of_queries(found) - first_token_;
  first_row_ = (as_int(tile) - first_tile(found)) * grid_.rows;
}

AttentionTile::Int AttentionTile::checked(Int value, Int extent) const {
  const auto is_bad = (value < 0) | (value >= extent);
  report_fault(w_, is_bad.value(), value.value(), extent.value());
  return select(is_bad, 0, value);
}

void AttentionTile::check_length() const {
  static_cast<void>(checked(given_length_, as_int(step_.capacity) + 1));
  // A causal query's own key must be stored. A sequence with no keys at all is an unused place in the batch.
  if (step_.rules.is_causal) static_cast<void>(checked(select(length_ == 0, 0, queries_), length_ + 1));
}

AttentionTile::Int AttentionTile::query_of(Int row) const {
  const Expr flat =
      w_.bind(maximum(first_row_ + minimum(row, rows_ - 1), Int(0)).value(), step_.queries * group_);
  return as_int(flat / group_);
}

Exprs AttentionTile::index_of(const Expr& row) const {
  const Int flat = first_row_ + minimum(as_int(row), rows_ - 1);
  const Int query = query_of(as_int(row));
  return {step_.rules.is_paged() ? 0 : sequence_,
          key_head_ * group_ + w_.bind((flat - query * group_).value(), group_),
          w_.bind((first_token_ + query).value(), step_.queries)};
}

AttentionTile::Range AttentionTile::keys_of(Int query) const {
  const Int own = length_ - queries_ + query;
  Range keys{0, step_.rules.is_causal ? own + 1 : length_};
  if (step_.rules.window == 0) return keys;
  const Int window = as_int(step_.rules.window);
  return {maximum(own - window + 1, Int(0)), minimum(keys.end, own + window)};
}

std::pair<AttentionTile::Int, AttentionTile::Int> AttentionTile::runs(Int origin, std::int32_t span,
                                                                      int length) const {
  const Int first = maximum(keys_.first + phase_ - origin, Int(0)) >> exponent_of(length);
  const Int end = minimum(keys_.end + phase_ - origin, Int(span));
  return {first, select(keys_.first < keys_.end, (end + (length - 1)) >> exponent_of(length), first)};
}

void AttentionTile::for_each_segment(const std::function<void(const Expr&)>& body) const {
  const auto [first, end] = segments();
  w_.repeat((first + as_int(split_)).value(), end.value(), as_int(grid_.splits).value(),
            [&](Value segment) { body(w_.bind(segment, step_.segments)); });
}

void AttentionTile::for_each_run(const Expr& segment, int length,
                                 const std::function<void(const Expr&)>& body) const {
  if (length == kSegment) return body(0);
  const auto [first, end] = runs(as_int(segment * kSegment), kSegment, length);
  w_.repeat(first.value(), end.value(), Int(1).value(),
            [&](Value run) { body(w_.bind(run, kSegment / length) * length); });
}

Expr AttentionTile::key_at(const Expr& segment, const Expr& place) const {
  const Int key = as_int(segment * kSegment) - phase_ + as_int(place);
  return w_.bind(minimum(maximum(key, keys_.first), keys_.end - 1).value(), step_.capacity);
}

std::array<Expr, 2> AttentionTile::locate(const Expr& segment, const Expr& place) const {
  const Expr key = key_at(segment, place);
  Exprs index{sequence_, key_head_, key, 0};
  if (step_.rules.is_paged()) {
    const Int page(load(Operand::PageTable, {sequence_, key / sizes_.page}));
    index[0] = w_.bind(checked(page, as_int(step_.pages)).value(), step_.pages);
    index[2] = key % sizes_.page;
  }
  const auto start = [&](Side side) {
    return at(access_of(side), index).locate(step_.accesses.terms[access_of(side).term].index);
  };
  return {start(kKey), start(kValue)};
}

Expr AttentionTile::address_of(Side side, const Expr& start, const Expr& column) const {
  const AttentionStep::Access& access = access_of(side);
  return start + column * step_.accesses.terms[access.term].index.stride_in(access.loops.back()).value();
}

Evaluator AttentionTile::at(const AttentionStep::Access& access, const Exprs& index) const {
  Evaluator point(w_, step_.accesses);
  for (std::size_t i = 0; i < index.size(); ++i) point = point.at({&access.loops[i], 1}, index[i]);
  return point;
}

Value AttentionTile::load(Operand operand, const Exprs& index, Value mask) const {
  const AttentionStep::Access& access = step_.operands[static_cast<int>(operand)];
  Evaluator point = at(access, index);
  point.restrict_to(mask);
  return w_.splat(point.get(access.term), w_.lanes_of(index.back()));
}

void AttentionTile::store(const AttentionStep::Access& access, const Exprs& index, Value value,
                          Value mask) const {
  const Term& term = step_.accesses.terms[access.term];
  Evaluator point = at(access, index);
  point.set(access.term, w_.cast(value, term.dtype));
  point.store({access.term, term.buffer, term.index}, mask);
}

/// A vector that cannot straddle the end gets one mask for all its lanes.
Value AttentionTile::is_column(const Expr& column, int size) const {
  const int lanes = w_.lanes_of(column);
  return w_.below(size % lanes == 0 ? w_.first_lane(column, lanes).value_or(column) : column, size);
}

/// A head of size 1, or a broadcast one, has one element for all lanes, whose load cannot mask them singly.
Value AttentionTile::padded(const AttentionStep::Access& access, Value columns, Value mask) const {
  if (!mask || step_.accesses.terms[access.term].index.uses(access.loops.back())) return columns;
  return w_.map(Op::Where, {mask, columns, Float(0.0F).value()});
}

Value AttentionTile::query(const Expr& row, const Expr& column) const {
  Exprs index = index_of(row);
  index.push_back(column);
  const Value mask = is_column(column, sizes_.key);
  const Value wide = w_.cast(load(Operand::Queries, index, mask), DType::Float32);
  return flushed(Float(padded(step_.operands[static_cast<int>(Operand::Queries)], wide, mask))).value();
}

Value AttentionTile::stored(Side side, const Expr& start, const Expr& column) const {
  const Term& term = step_.accesses.terms[access_of(side).term];
  const Value mask = is_column(column, side == kKey ? sizes_.key : sizes_.value);
  const Value narrow = load_at(w_, w_.memory_of(term.buffer), address_of(side, start, column), mask);
  const Float wide(
      padded(access_of(side), w_.splat(w_.cast(narrow, DType::Float32), w_.lanes_of(column)), mask));
  const bool has_tiny_values = term.dtype == DType::Float32 || term.dtype == DType::BFloat16;
  return (has_tiny_values ? flushed(wide) : wide).value();
}

void AttentionTile::prefetch(Side side, const Expr& start) const {
  const Term& term = step_.accesses.terms[access_of(side).term];
  const int line = (w_.target().is_gpu() ? 2 : 1) * kCacheLine / static_cast<int>(item_size(term.dtype));
  for (int column = 0; column < (side == kKey ? sizes_.key : sizes_.value); column += line)
    w_.prefetch(w_.memory_of(term.buffer), w_.index(address_of(side, start, column)));
}

AttentionTile::Totals AttentionTile::weigh(const Expr& row, const Expr& segment, std::span<const Expr> places,
                                           std::vector<Value>& scores,
                                           const std::function<Value(Op, Value)>& finish) const {
  using namespace math::attention;  // NOLINT(google-build-using-namespace)
  const graph::Attention& rules = step_.rules;
  const bool has_mask = rules.position_of(Operand::Mask).has_value();
  const bool has_bias =
      has_mask &&
      step_.accesses.terms[step_.operands[static_cast<int>(Operand::Mask)].term].dtype != DType::Bool;
  const Float to_base_2 = factor(rules.logit_to_base_2());
  const Range keys = keys_of(query_of(as_int(row)));
  const Int origin = as_int(segment * kSegment) - phase_;

  std::vector<Float> exponents;
  Float greatest = kLowestExponent;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Int place = as_int(places[i]);
    auto is_seen = (place >= keys.first - origin) & (place < keys.end - origin);
    Float logit(scores[i]);
    if (rules.has_softcap)
      logit = Float(w_.apply(Op::Tanh, {flushed(logit * factor(rules.score_to_tanh())).value()}));
    if (has_mask) {
      Exprs index = index_of(row);
      index.push_back(key_at(segment, places[i]));
      const Value mask = load(Operand::Mask, index);
      if (has_bias) {
        const Float bias(w_.cast(mask, DType::Float32));
        logit = fma(flushed(bias), factor(rules.bias_to_logit()), logit);
        is_seen = is_seen & !(bias == kHidden);
      } else {
        is_seen = is_seen & kernel::Staged<bool>(mask);
      }
    }
    scores[i] = logit.value();
    const Float exponent = exponents.emplace_back(select(is_seen, exponent_of(logit, to_base_2), kHidden));
    // A NaN may be lost here, since its own weight is NaN in any case.
    greatest = select(exponent > greatest, exponent, greatest);
  }
  greatest = Float(finish(Op::Maximum, greatest.value()));
  for (std::size_t i = 0; i < scores.size(); ++i)
    scores[i] = weight_of(Float(scores[i]), to_base_2, exponents[i], greatest).value();
  return {greatest.value(), finish(Op::Add, Reducer(w_, Op::Add, DType::Float32).halves(scores))};
}

Value AttentionTile::sum_values_with_care(const Expr& segment, const Expr& column,
                                          const std::function<Value(const Expr&)>& weight) const {
  const Value zeros = w_.constant({DType::Float32, w_.lanes_of(column)}, 0);
  const Value sums = w_.variable(zeros);
  for_each_run(segment, math::attention::kChain, [&](const Expr& first) {
    const Value chain = w_.variable(zeros);
    w_.rolled_loop(math::attention::kChain, [&](const Expr& i) {
      const Float p(weight(first + i));
      w_.when((!(p == 0.0F)).value(), [&] {
        const Float value(stored(kValue, locate(segment, first + i)[kValue], column));
        w_.write(chain, fma(p, value, Float(w_.read(chain))).value());
      });
    });
    w_.write(sums, w_.apply(Op::Add, {w_.read(sums), w_.read(chain)}));
  });
  return w_.read(sums);
}

void AttentionTile::finish(const Expr& row, const Expr& column, Value values, Value weights) const {
  Exprs index = index_of(row);
  index.push_back(column);
  // Without weights the values are 0 too.
  const Float divisor = select(Float(weights) == 0.0F, 1.0F, Float(weights));
  store(step_.result, index, (Float(values) / divisor).value(),
        w_.both((as_int(row) < rows_).value(), is_column(column, sizes_.value)));
}

void AttentionTile::store_partial(const Expr& row, const Expr& segment, const Expr& column,
                                  Value values) const {
  Exprs index = index_of(row);
  index.insert(index.end(), {segment, column});
  store(step_.partials, index, values,
        w_.both((as_int(row) < rows_).value(), is_column(column, step_.partial_weights())));
}

void AttentionTile::store_partial(const Expr& row, const Expr& segment, Totals totals,
                                  Value holds_totals) const {
  Exprs index = index_of(row);
  index.insert(index.end(), {segment, Writer::lane(2) + step_.partial_weights()});
  store(step_.partials, index, w_.concat({totals.weights, totals.exponent}),
        w_.both((as_int(row) < rows_).value(), holds_totals));
}

Value AttentionTile::load_partial(const Expr& segment, const Expr& column) const {
  Exprs index = index_of(0);
  index.insert(index.end(), {segment, column});
  return at(step_.partials, index).get(step_.partials.term);
}

Scheduled AttentionTile::finish_kernel(std::string_view how) const {
  const bool is_merge = step_.part == AttentionStep::Part::Merge;
  // The check comes last, since its branch would make the loads of the queries wait for that of the length.
  if (step_.rules.is_paged() && !is_merge) check_length();
  // Decoding is a chain of short kernels.
  w_.kernel().starts_early = w_.target().has_early_start && step_.part != AttentionStep::Part::Whole;
  Scheduled scheduled =
      w_.finish(grid_.workgroups(step_), cat(step_.rules.is_paged() ? "paged " : "", "attention, ", how));
  scheduled.launch.work_per_element = is_merge ? 4 : sizes_.key + sizes_.value;
  return scheduled;
}

}  // namespace samebits::schedule
