#include "view/array_join.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "format/fill_value.h"
#include "headrace/text.h"
#include "meaning/cf_time.h"
#include "meaning/conventions.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// Whether the same stored numbers are the same values in both, apart from their units.
bool is_packed_alike(const ValueEncoding& first, const ValueEncoding& second) {
  const Packing& a = first.packing;
  const Packing& b = second.packing;
  return a.scale == b.scale && a.offset == b.offset && a.is_unsigned == b.is_unsigned &&
         (first.missing == second.missing ||
          std::ranges::is_permutation(first.markers(), second.markers()));
}

bool needs_rebase(const ValueEncoding& first, const ValueEncoding& second) {
  return first.packing.units != second.packing.units && TimeUnits::parse(first.packing) &&
         TimeUnits::parse(second.packing) && !has_same_units(first.packing, second.packing);
}

// Reduces a meaning to what an array with the meaning `own` has in its attributes.
Meaning as_far_as_stated(Meaning meaning, const Meaning& own) {
  if (std::ranges::none_of(own.axes,
                           [](const Axis& axis) { return axis.step || axis.origin != 0; }))
    meaning.axes = named_axes(names_of_axes(meaning.axes), meaning.axes.size());
  if (own.channels.empty()) meaning.channels.clear();
  if (own.name.empty()) meaning.name.clear();
  if (own.palette.empty()) meaning.palette.clear();
  if (own.crs.empty()) meaning.crs.clear();
  meaning.categories = own.categories;
  return meaning;
}

}  // namespace

ArrayJoin::ArrayJoin(const Source& first, std::size_t count, JoinOptions options,
                     JoinContext& context)
    : first_(first.array),
      first_meaning_(first.meaning),
      options_(std::move(options)),
      context_(context),
      joins_channels_(JoinedMeaning(options_.axis, first.meaning).joins_channels()),
      entries_(count),
      largest_chunks_(first.array.state().metadata.grid.chunks) {
  const std::string& name = options_.axis.name;
  if (!options_.axis.existing && first.meaning.axes.size() == kMaxRank)
    fail(ErrorKind::unsupported, "{}: has too many axes to be stacked",
         first_.state().store->name());
  if (!options_.axis.existing && std::ranges::count(first.meaning.axes, name, &Axis::name) > 0) {
    fail(ErrorKind::invalid_argument,
         "{}: has an axis '{:.80}' already. Use concat, or stack along another name.",
         first_.state().store->name(), name);
  }
  add(0, first);
}

void ArrayJoin::require_same_shape(const Source& source) const {
  const std::string name = source.array.state().store->name();
  const Shape wanted = first_.shape();
  Shape shape = source.array.shape();
  const auto along = options_.axis.existing;
  if (along && shape.size() == wanted.size()) shape[*along] = wanted[*along];
  if (shape != wanted) {
    fail(ErrorKind::invalid_argument, "{}: has the shape {}, but {} has {}{}", name,
         format_shape(source.array.shape()), first_.state().store->name(), format_shape(wanted),
         along ? fmt::format(". Only axis {} may differ.", *along) : "");
  }
  for (std::size_t axis = 0; axis < shape.size() && !options_.lenient; ++axis) {
    const std::string& own = source.meaning.axes[axis].name;
    const std::string& first = first_meaning_.axes[axis].name;
    if (own == first || own.empty() || first.empty() || is_sequence_name(own) ||
        is_sequence_name(first))
      continue;
    fail(ErrorKind::invalid_argument, "{}: its axis {} is '{:.80}', but that of {} is '{:.80}'",
         name, axis, own, first_.state().store->name(), first);
  }
}

void ArrayJoin::require_joinable(const ValueEncoding& encoding, const std::string& name) const {
  using Part = EncodingDifference::Part;
  const ValueEncoding& first = entries_.front().values->encoding;
  const std::string first_name = first_.state().store->name();
  const bool rebases = needs_rebase(first, encoding);
  const bool is_number = is_convertible(encoding.type, DataType::parse("f8")) &&
                         is_convertible(first.type, encoding.type);
  auto difference = encoding_difference(encoding, first);
  if (TimeUnits::parse(first.packing).has_value() !=
          TimeUnits::parse(encoding.packing).has_value() &&
      !difference) {
    difference = {Part::units, "units", "'" + encoding.packing.units + "'",
                  "'" + first.packing.units + "'"};
  }
  if (difference && (!is_number || difference->part == Part::calendar ||
                     (difference->part == Part::units && !rebases))) {
    fail(ErrorKind::invalid_argument, "{}: {}", name, difference->describe(first_name));
  }
  // Times get a common type anyway, and a missing value has different bytes in each type.
  const bool is_converted = rebases || TimeUnits::parse(first.packing) || options_.common_type ||
                            first.is_scaled() || encoding.is_scaled();
  const bool is_padded =
      encoding.missing.empty() && first.missing.empty() &&
      (is_paddable(encoding.type, first.type) || is_paddable(first.type, encoding.type));
  if (encoding.type != first.type && !(is_number && is_converted) && !is_padded) {
    fail(ErrorKind::invalid_argument, "{}: has the data type {}, but {} has {}{}", name,
         encoding.type.name(), first_name, first.type.name(),
         is_number && !options_.lenient ? ". Cast the sources to one type." : "");
  }
}

void ArrayJoin::add(std::size_t place, Source source) {
  const Array::State& state = source.array.state();
  const Metadata& metadata = state.metadata;
  require_same_shape(source);
  Entry& entry = entries_[place];
  if (const auto along = options_.axis.existing) entry.extent = metadata.grid.shape[*along];

  Meaning& meaning = source.meaning;
  if (joins_channels_ && entry.extent == 1) {
    if (meaning.channels.size() != 1) meaning.channels.assign(1, {});
    if (meaning.channels.front().name.empty()) meaning.channels.front().name = source.label;
  }
  const ValueEncoding encoding = encoding_of(metadata, meaning);
  const Entry& first = entries_.front();
  if (place > 0) require_joinable(encoding, state.store->name());
  if (place > 0 && meaning.categories) require_same_flags(source.array, first_);
  const bool is_like_first = place > 0 && meaning == first.values->meaning &&
                             encoding.type == first.values->encoding.type &&
                             encoding.missing == first.values->encoding.missing;
  entry.values =
      is_like_first
          ? first.values
          : std::make_shared<Values>(Values{encoding, unpacked_type(metadata, encoding), meaning});

  if (metadata.view) {
    entry.tree = metadata.view;
  } else {
    const bool keeps_open = context_.admit(state);
    entry.tree =
        std::make_shared<ViewLeaf>(source.array, keeps_open ? nullptr : source.opener,
                                   source.number, dynamic_cast<const ViewLeaf*>(first.tree.get()));
  }
  const std::scoped_lock lock(mutex_);
  for (int axis = 0; axis < largest_chunks_.rank(); ++axis) {
    chunks_differ_ |= metadata.grid.chunks[axis] != largest_chunks_[axis];
    largest_chunks_[axis] = std::max(largest_chunks_[axis], metadata.grid.chunks[axis]);
  }
}

std::string ArrayJoin::name_of(const Entry& entry) const {
  std::string name;
  entry.tree->for_each_leaf([&](const ViewLeaf& leaf) {
    if (name.empty()) name = open_store(leaf.location())->name();
  });
  return name;
}

// Returns nothing if the sources' values can be taken as they are stored.
std::optional<ValueEncoding> ArrayJoin::common_encoding() const {
  const ValueEncoding& first = entries_.front().values->encoding;
  ValueEncoding common = first;
  std::vector<TimeUnits> times;
  bool rebases = false;
  bool unpacks = false;
  bool casts = false;
  bool is_whole = true;
  DataType floating = entries_.front().values->unpacked_type;
  for (const Entry& entry : entries_) {
    if (entry.values == entries_.front().values && &entry != entries_.data()) continue;
    const ValueEncoding& own = entry.values->encoding;
    if (const auto units = TimeUnits::parse(own.packing)) times.push_back(*units);
    rebases |= needs_rebase(first, own);
    unpacks |= !is_packed_alike(first, own) || (own.type != first.type && own.is_scaled());
    casts |= own.type != first.type;
    is_whole &= own.type.kind != DataType::Kind::floating && !own.is_scaled();
    if (entry.values->unpacked_type.size > floating.size) floating = entry.values->unpacked_type;
    if (is_paddable(common.type, own.type)) common.type = own.type;
    if (common.missing.empty()) common.missing = own.missing;
  }
  if (!times.empty() && (rebases || casts)) {
    const auto units = common_time_units(first.packing, times);
    if (!units) {
      fail(ErrorKind::invalid_argument, "{}: the sources' times have no common units in 64 bits",
           options_.name);
    }
    common.packing.units = *units;
    if (!is_whole) return unpacked_encoding(common, DataType::parse("f8"));
    common.type = DataType::parse("i8");
    // The smallest integer is NumPy's "not a time".
    if (!common.missing.empty()) common.missing = {parse_fill(INT64_MIN, common.type)};
    return common;
  }
  if (options_.common_type && options_.common_type->kind == DataType::Kind::floating)
    floating = *options_.common_type;
  if (unpacks && is_convertible(first.type, floating)) {
    context_.warn(options_.name, fmt::format("the sources differ in their packing or their missing "
                                             "value, so the values are unpacked to {}",
                                             floating.name()));
    return unpacked_encoding(common, floating);
  }
  if (!casts) return std::nullopt;
  if (is_paddable(first.type, common.type)) return common;
  return ValueEncoding{options_.common_type.value(), first.packing};
}

JoinedArray ArrayJoin::join_meanings() {
  JoinedMeaning joined(options_.axis, first_meaning_);
  std::set<Mismatch> mismatches;
  for (const Entry& entry : entries_) {
    for (const Mismatch mismatch : joined.add(entry.values->meaning, entry.extent)) {
      if (joined.is_other_grid(mismatch) && !options_.lenient)
        refuse_other_grid(name_of(entry), first_.state().store->name(), mismatch);
      mismatches.insert(mismatch);
    }
  }
  for (const Mismatch mismatch : mismatches) {
    context_.warn(
        options_.name,
        fmt::format("the sources differ in their {}, which one array cannot state for each",
                    mismatch_name(mismatch)));
  }
  return {first_, std::move(joined).finish(), std::move(mismatches)};
}

void ArrayJoin::lay_out(const Shape& extents, Metadata& metadata) const {
  Shape shape = first_.shape();
  Shape chunks = largest_chunks_.to_shape();
  Shape shards = chunks_differ_ ? chunks : metadata.grid.shards.to_shape();
  if (chunks_differ_) {
    metadata.has_native_chunks = false;
    metadata.sharding.reset();
  }
  if (!options_.axis.existing) {
    for (Shape* each : {&shape, &chunks, &shards}) each->insert(each->begin(), 1);
    for (std::int64_t& axis : metadata.order) ++axis;
    metadata.order.insert(0, 0);
  }
  std::int64_t& total = shape[options_.axis.existing.value_or(0)] = 0;
  // Beyond this, the grid refuses the shape.
  for (const std::int64_t extent : extents) total = std::min(total + extent, INT64_MAX / 2);
  set_view_grid(metadata, shape, chunks, shards);
}

JoinedArray ArrayJoin::finish() && {
  JoinedArray joined = join_meanings();
  const std::optional<ValueEncoding> common = common_encoding();
  const ValueEncoding first_encoding = entries_.front().values->encoding;
  std::vector<ViewPointer> trees;
  Shape extents;
  for (Entry& entry : entries_) {
    trees.push_back(common
                        ? converted(entry.tree, conversion_between(entry.values->encoding, *common))
                        : entry.tree);
    extents.push_back(entry.extent);
    entry = {};
  }

  const Metadata& source = first_.state().metadata;
  Metadata metadata = source;
  lay_out(extents, metadata);
  Meaning& meaning = joined.meaning;
  if (!options_.axis.existing) {
    // A plane may state the step and the position of the axis along which it is stacked.
    Meaning plane = {.axes = {meaning.axes.front()}};
    read_named_axes(parse_json(source.attributes), plane);
    meaning.axes.front() = plane.axes.front();
  }
  const Meaning own = read_meaning(source);
  Meaning stated = options_.states_meaning ? meaning : as_far_as_stated(meaning, own);
  stated.missing = own.missing;
  state_meaning(stated, source, metadata);
  if (common) {
    state_encoding(first_encoding, *common, metadata);
    meaning.packing = common->packing;
    meaning.missing = common->missing;
  }
  if (entries_.size() > 1) erase_ranges(metadata, /*valid_too=*/common.has_value());
  const auto along = options_.axis.existing;
  const ViewPointer tree =
      along ? concatenated(std::move(trees), *along, extents) : stacked(std::move(trees));
  joined.array = make_view(first_, std::move(metadata), tree, options_.name);
  return joined;
}

JoinedArray stack_on_grid(const std::shared_ptr<const SourceOpener>& opener,
                          std::span<const std::size_t> numbers, std::span<const GridAxis> axes,
                          JoinOptions options, JoinContext& context) {
  if (axes.empty()) {
    Array array = opener->open(numbers.front(), context.call());
    Meaning meaning = read_meaning(array.state().metadata);
    return {std::move(array), std::move(meaning)};
  }
  const GridAxis& axis = axes.front();
  const std::size_t each = numbers.size() / axis.extent;
  std::mutex mutex;  // Guards `inner_mismatches`.
  std::set<Mismatch> inner_mismatches;
  const auto source_at = [&, options](std::size_t index) {
    JoinedArray inner = stack_on_grid(opener, numbers.subspan(index * each, each), axes.subspan(1),
                                      options, context);
    const std::scoped_lock lock(mutex);
    inner_mismatches.merge(inner.mismatches);
    return ArrayJoin::Source{std::move(inner.array), std::move(inner.meaning), opener,
                             numbers[index * each], axis.labels.empty() ? "" : axis.labels[index]};
  };
  options.axis = {axis.name};
  const ArrayJoin::Source first = source_at(0);
  ArrayJoin join(first, axis.extent, std::move(options), context);
  context.for_each_further_source(axis.extent, each, first.array.state().store->remote(),
                                  [&](std::size_t index) { join.add(index, source_at(index)); });
  JoinedArray joined = std::move(join).finish();
  joined.mismatches.merge(inner_mismatches);
  return joined;
}

}  // namespace headrace
