#include "format/chunk_shapes.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/strings.h"
#include "headrace/detail/typed_input.h"
#include "headrace/text.h"

namespace headrace {
namespace {

using Rule = Blocking::Rule;

// The name that stands for all axes which a blocking does not name otherwise.
constexpr std::string_view kOtherAxes = "*";

// The decoded size that automatic chunks aim for. Larger chunks need fewer requests, and smaller
// ones waste less on a small read.
constexpr double kTargetChunkSize = 1 * kMiB;
// The same for shards. Larger shards make fewer objects, and smaller ones are cheaper to rewrite.
constexpr double kTargetShardSize = 256 * kMiB;
// Keeps the index of an automatic shard to about 1 MiB, at 16 bytes for each chunk.
constexpr double kMaxChunksInShard = 65536;

double values_in(const Shape& shape) {
  double product = 1;
  for (const std::int64_t extent : shape) product *= static_cast<double>(extent);
  return product;
}

// Doubles the shortest side of `block` until it holds about `values` values. The result is a
// multiple of the original block. The last three axes longer than one grow first, since the axes
// before them are usually time and channel.
Shape grow(Shape block, const Shape& shape, double values) {
  const Shape unit = block;
  const auto whole = [&](std::size_t axis) {
    // An empty axis will be appended to, so it sets no real limit.
    constexpr std::int64_t kEmptyAxisExtent = std::int64_t{1} << 40;
    return shape[axis] == 0 ? kEmptyAxisExtent : round_up(shape[axis], unit[axis]);
  };
  for (const std::size_t axes : {std::size_t{3}, shape.size()}) {
    // Doubling may overshoot by a third at most, which is closer than stopping would be.
    while (values_in(block) * 1.5 <= values) {
      std::optional<std::size_t> shortest;
      std::size_t long_axes = 0;
      for (std::size_t axis = shape.size(); axis-- > 0 && long_axes < axes;) {
        if (shape[axis] != 1) ++long_axes;
        if (block[axis] < whole(axis) && (!shortest || block[axis] < block[*shortest]))
          shortest = axis;
      }
      if (!shortest) break;
      block[*shortest] = std::min(2 * block[*shortest], whole(*shortest));
    }
  }
  return block;
}

bool is_valid_block(const Shape& block, const Shape& shape) {
  return block.size() == shape.size() && std::ranges::all_of(block, [](std::int64_t extent) {
           return extent > 0 && extent < std::int64_t{1} << 60;
         });
}

Shape automatic_chunks(const Shape& shape, std::size_t value_size, const Blocking& shards) {
  const bool within_shards = shards.rule == Rule::given && is_valid_block(shards.shape, shape);
  Shape bounds = shape;
  for (std::size_t axis = 0; within_shards && axis < shape.size(); ++axis) {
    if (shape[axis] == 0 || shards.shape[axis] < shape[axis]) bounds[axis] = shards.shape[axis];
  }
  Shape chunks =
      grow(Shape(shape.size(), 1), bounds, kTargetChunkSize / static_cast<double>(value_size));
  for (std::size_t axis = 0; within_shards && axis < shape.size(); ++axis) {
    while (shards.shape[axis] % chunks[axis] != 0) --chunks[axis];
  }
  return chunks;
}

Blocks blocks_by_position(const Shape& shape, std::size_t value_size, const Layout& layout,
                          const std::optional<Blocks>& kept) {
  Blocks blocks = {.chunks = layout.chunks.shape};
  if (layout.chunks.rule == Rule::none) {
    blocks.chunks = shape;
    std::ranges::replace(blocks.chunks, 0, 1);
  } else if (layout.chunks.rule == Rule::keep && kept) {
    blocks.chunks = kept->chunks;
  } else if (layout.chunks.rule != Rule::given) {
    blocks.chunks = automatic_chunks(shape, value_size, layout.shards);
  }

  if (layout.shards.rule == Rule::given) blocks.shards = layout.shards.shape;
  if (!is_valid_block(blocks.chunks, shape)) return blocks;
  if (layout.shards.rule == Rule::automatic) {
    const double values = std::min(kTargetShardSize / static_cast<double>(value_size),
                                   kMaxChunksInShard * values_in(blocks.chunks));
    blocks.shards = grow(blocks.chunks, shape, values);
  } else if (layout.shards.rule == Rule::keep && kept && kept->shards) {
    blocks.shards = kept->shards;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      (*blocks.shards)[axis] = round_up((*blocks.shards)[axis], blocks.chunks[axis]);
    }
  }
  return blocks;
}

// Returns the divisor of `whole` whose ratio to `target` is closest to one.
std::int64_t nearest_divisor(std::int64_t whole, std::int64_t target) {
  // Bounds the time. The search is exact for any `whole` up to 2^40.
  constexpr std::int64_t kMaxTrials = 1 << 20;
  if (whole % target == 0) return target;
  const auto distance = [&](std::int64_t divisor) {
    return static_cast<double>(std::max(divisor, target)) /
           static_cast<double>(std::min(divisor, target));
  };
  std::int64_t best = 1;
  for (std::int64_t small = 1; small * small <= whole && small <= kMaxTrials; ++small) {
    if (whole % small != 0) continue;
    best = std::min({best, small, whole / small},
                    [&](std::int64_t a, std::int64_t b) { return distance(a) < distance(b); });
  }
  return best;
}

Blocking parse_named_blocking(std::string_view text) {
  Blocking blocking = Rule::given;
  for (const std::string_view part : split(without_brackets(text), ',')) {
    const std::size_t sign = part.rfind('=');
    const std::string_view name = trim(part.substr(0, sign));
    const auto extent =
        sign == std::string_view::npos ? std::nullopt : parse_integer(trim(part.substr(sign + 1)));
    if (name.empty() || !extent) {
      fail(ErrorKind::invalid_argument,
           "'{:.80}' is not a list of axes and whole numbers such as z=64,y=64,x=64", text);
    }
    blocking.axes.emplace_back(name);
    blocking.shape.push_back(*extent);
  }
  return blocking;
}

std::string canonical_axis_name(const std::string& axis, const std::set<std::string>& names) {
  if (names.contains(axis) || axis == kOtherAxes) return axis;
  if (names.empty()) {
    fail(ErrorKind::invalid_argument,
         "no axis is named '{:.80}': the axes have no names. Give a number for each, such as "
         "64,64,64.",
         axis);
  }
  const auto same_name = [&](const std::string& name) {
    return lowercase(name) == lowercase(axis);
  };
  if (std::ranges::count_if(names, same_name) != 1) {
    fail(ErrorKind::invalid_argument, "no axis is named '{:.80}'. Use one of: {:.400}.", axis,
         fmt::format("{}", fmt::join(names, ", ")));
  }
  return *std::ranges::find_if(names, same_name);
}

std::optional<std::int64_t> extent_named(const Blocking& blocking, std::string_view name) {
  const auto named = std::ranges::find(blocking.axes, name);
  const auto at = static_cast<std::size_t>(named - blocking.axes.begin());
  if (named == blocking.axes.end() || at >= blocking.shape.size()) return std::nullopt;
  return blocking.shape[at];
}

// One extent for all axes would make a block mostly padding on a short axis, such as that of the
// channels. So an axis that is less than half as long is taken whole.
void fit_to_short_axes(PartialExtents& extents, const Blocking& blocking, const Shape& shape) {
  const auto common = extent_named(blocking, kOtherAxes);
  if (!common || shape.size() == 1) return;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (extents[axis] == common && shape[axis] > 0 && shape[axis] < *common / 2)
      extents[axis] = kWholeAxis;
  }
}

}  // namespace

Blocking Blocking::parse(std::string_view text) {
  const std::string word = lowercase(trim(text));
  if (word == "keep") return Rule::keep;
  if (word == "auto") return Rule::automatic;
  if (word == "none") return Rule::none;
  if (text.find('=') != std::string_view::npos) return parse_named_blocking(text);
  Blocking blocking = parse_shape(text);
  if (parse_integer(word)) blocking.axes.emplace_back(kOtherAxes);
  return blocking;
}

bool is_valid_extent(std::int64_t extent) {
  return extent == kWholeAxis || is_valid_block({extent}, {0});
}

Blocking with_canonical_axis_names(Blocking blocking, const std::set<std::string>& names) {
  if (!blocking.axes.empty() && blocking.axes.size() != blocking.shape.size()) {
    fail(ErrorKind::invalid_argument, "the layout names {} for {}",
         counted_axes(blocking.axes.size()), counted(blocking.shape.size(), "extent"));
  }
  std::set<std::string> seen;
  for (std::size_t i = 0; i < blocking.axes.size(); ++i) {
    std::string& axis = blocking.axes[i];
    axis = canonical_axis_name(axis, names);
    if (!seen.insert(axis).second) {
      fail(ErrorKind::invalid_argument, "the axis '{:.80}' is given twice", axis);
    }
    if (!is_valid_extent(blocking.shape[i])) {
      fail(ErrorKind::invalid_argument,
           "{:.80}{}: an extent must be between 1 and 2^60, or -1 for the whole axis",
           axis == kOtherAxes ? "" : axis + "=", blocking.shape[i]);
    }
  }
  return blocking;
}

PartialExtents named_extents(const Blocking& blocking, const DimensionNames& dims,
                             std::size_t rank) {
  PartialExtents extents(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (axis < dims.size() && dims[axis]) extents[axis] = extent_named(blocking, *dims[axis]);
    if (!extents[axis]) extents[axis] = extent_named(blocking, kOtherAxes);
  }
  return extents;
}

Blocks complete_blocks(const Shape& shape, std::size_t value_size, const Layout& layout,
                       PartialExtents chunks, PartialExtents shards,
                       const std::optional<Blocks>& kept) {
  fit_to_short_axes(chunks, layout.chunks, shape);
  fit_to_short_axes(shards, layout.shards, shape);
  const auto whole = [&](std::size_t axis) { return std::max<std::int64_t>(shape[axis], 1); };
  Layout rest = {.chunks = layout.chunks.rule == Rule::given ? Rule::keep : layout.chunks.rule};
  Shape bounds = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shards[axis] > 0) bounds[axis] = std::min(whole(axis), *shards[axis]);
  }
  Shape chosen = blocks_by_position(bounds, value_size, rest, kept).chunks;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (chunks[axis]) chosen[axis] = chunks[axis] == kWholeAxis ? whole(axis) : *chunks[axis];
    if (!chunks[axis] && shards[axis] > 0) {
      chosen[axis] = nearest_divisor(*shards[axis], chosen[axis]);
    }
  }
  const bool given = layout.shards.rule == Rule::given;
  rest = {.chunks = chosen, .shards = given ? Rule::keep : layout.shards.rule};
  Blocks blocks = blocks_by_position(shape, value_size, rest, kept);
  if (!given) return blocks;
  Shape outer = blocks.shards.value_or(chosen);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!shards[axis]) continue;
    outer[axis] = shards[axis] == kWholeAxis ? round_up(whole(axis), chosen[axis]) : *shards[axis];
  }
  return {chosen, outer};
}

Blocks choose_blocks(const Shape& shape, const DimensionNames& dims, std::size_t value_size,
                     const Layout& layout, const std::optional<Blocks>& kept) {
  const auto is_plain = [&](const Blocking& blocking) {
    const bool one_for_one =
        shape.size() == 1 && blocking.shape.size() == 1 && extent_named(blocking, kOtherAxes);
    return (blocking.axes.empty() || one_for_one) &&
           std::ranges::count(blocking.shape, kWholeAxis) == 0;
  };
  if (is_plain(layout.chunks) && is_plain(layout.shards)) {
    return blocks_by_position(shape, value_size, layout, kept);
  }
  std::set<std::string> names;
  for (const auto& name : dims) {
    if (name) names.insert(*name);
  }
  const auto requested = [&](const Blocking& blocking, std::string_view what) -> PartialExtents {
    if (blocking.rule != Rule::given || !blocking.axes.empty()) {
      return named_extents(with_canonical_axis_names(blocking, names), dims, shape.size());
    }
    if (blocking.shape.size() != shape.size()) {
      fail(ErrorKind::invalid_argument, "the {} {} have {}, but the shape {} has {}", what,
           format_shape(blocking.shape), counted_axes(blocking.shape.size()), format_shape(shape),
           shape.size());
    }
    if (!std::ranges::all_of(blocking.shape, is_valid_extent)) {
      fail(ErrorKind::invalid_argument,
           "the {} {} must be between 1 and 2^60 on each axis of the shape {}, or -1 for the whole "
           "axis",
           what, format_shape(blocking.shape), format_shape(shape));
    }
    return {blocking.shape.begin(), blocking.shape.end()};
  };
  return complete_blocks(shape, value_size, layout, requested(layout.chunks, "chunks"),
                         requested(layout.shards, "shards"), kept);
}

}  // namespace headrace
