#include "dataset/views/array_views.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/fail.h"
#include "base/strings.h"
#include "engine/selected_region.h"
#include "headrace/detail/computed_array.h"
#include "meaning/conventions.h"

namespace headrace {
namespace {

// Returns `view`, whose meaning in context is that of `source` after `change`.
Array derived(const Array& view, const Array& source, std::function<void(Meaning&)> change) {
  return with_context(view, [source, change = std::move(change)](bool all_coordinates,
                                                                 WarningSet& warnings, Call& call) {
    MeaningInContext result = read_meaning_in_context(source, all_coordinates, warnings, call);
    change(result.meaning);
    return result;
  });
}

bool is_whole(const Selection::value_type& item) {
  const auto* const slice = std::get_if<Slice>(&item);
  return slice != nullptr && !slice->start && !slice->stop && slice->step == 1;
}

}  // namespace

Array select_array(const Array& array, const Selection& selection) {
  return derived(selected_view(array, selection), array, [=](Meaning& meaning) {
    meaning = selected_meaning(std::move(meaning), array.shape(), selection);
  });
}

Array cast_array(const Array& array, const DataType& type) {
  const auto cast = [=](Meaning& meaning) {
    ValueEncoding encoding = encoding_of(array.state().metadata, meaning);
    Array view = cast_view(array, type, encoding);
    meaning.packing = encoding.packing;
    meaning.missing = encoding.missing;
    return view;
  };
  Meaning own = read_meaning(array.state().metadata);
  return derived(cast(own), array, cast);
}

Array unpack_array(const Array& array, const Meaning& meaning,
                   const std::optional<DataType>& type) {
  if (type && type->kind != DataType::Kind::floating) {
    fail(ErrorKind::invalid_argument, "unpacked values need a floating type, not {}", type->name());
  }
  const Metadata& metadata = array.state().metadata;
  const ValueEncoding from = encoding_of(metadata, meaning);
  const ValueEncoding to = unpacked_encoding(from, type.value_or(unpacked_type(metadata, from)));
  return derived(reencoded_view(array, from, to), array, [to](Meaning& changed) {
    changed.packing = to.packing;
    changed.missing = to.missing;
  });
}

Array joined_in_context(const JoinedArray& joined, const Array& first, const JoinAxis& axis) {
  const bool shares_grid = joined.mismatches.empty();
  return derived(joined.array, first, [own = joined.meaning, axis, shares_grid](Meaning& meaning) {
    // The coordinates beside the first source hold for the axes that are not joined.
    const Meaning beside = std::exchange(meaning, own);
    for (std::size_t at = 0; at < beside.axes.size() && shares_grid; ++at) {
      if (std::cmp_equal(at, axis.existing.value_or(-1))) continue;
      const auto same = beside.axes[at].name.empty()
                            ? meaning.axes.end()
                            : std::ranges::find(meaning.axes, beside.axes[at].name, &Axis::name);
      if (same != meaning.axes.end() && !same->step) *same = beside.axes[at];
    }
    if (meaning.crs.empty() && shares_grid) meaning.crs = beside.crs;
  });
}

Array array_in_memory(const View& view) {
  const auto read = [view](const Shape& start, const Shape& stop, const auto& deliver) {
    Selection box;
    for (std::size_t axis = 0; axis < start.size(); ++axis)
      box.emplace_back(Slice{start[axis], stop[axis]});
    deliver(select(view, box));
  };
  return computed_array({"an array in memory", view.shape, view.type, read});
}

std::optional<int> find_axis(const AxisList& axes, const std::string& name) {
  for (const bool ignores_case : {false, true}) {
    const auto found = std::ranges::find_if(axes, [&](const Axis& axis) {
      return ignores_case ? lowercase(axis.name) == lowercase(name) : axis.name == name;
    });
    if (found != axes.end()) return static_cast<int>(found - axes.begin());
  }
  const std::int64_t rank = std::ssize(axes);
  const std::int64_t number = parse_integer(name).value_or(rank);
  if (number < -rank || number >= rank) return std::nullopt;
  return static_cast<int>(number < 0 ? number + rank : number);
}

void refuse_axis(const std::string& owner, const std::string& name,
                 const std::vector<std::string>& known) {
  fail(ErrorKind::invalid_argument, "{}: has no axis '{:.80}'. {}", owner, name,
       known.empty() ? "No axis has a name, so give a number from 0 on."
                     : fmt::format("It has: {:.400}", fmt::to_string(fmt::join(known, ", "))));
}

int require_axis(const AxisList& axes, const std::string& name, const std::string& owner) {
  if (const auto found = find_axis(axes, name)) return *found;
  std::vector<std::string> known;
  for (const Axis& axis : axes) {
    if (!axis.name.empty()) known.push_back(axis.name);
  }
  if (parse_integer(name))
    fail(ErrorKind::invalid_argument, "{}: has {}, so there is no axis {}", owner,
         counted_axes(axes.size()), name);
  refuse_axis(owner, name, known);
}

Selection combine_selections(const Selection& by_position, const NamedSelection& by_name,
                             const AxisList& axes, const std::string& owner) {
  Selection selection = without_ellipsis(by_position, axes.size());
  if (selection.size() < axes.size()) selection.resize(axes.size());
  for (const auto& [name, item] : by_name) {
    Selection::value_type& own = selection[require_axis(axes, name, owner)];
    if (!is_whole(own))
      fail(ErrorKind::invalid_argument, "the axis '{:.80}' is selected twice", name);
    own = item;
  }
  return selection;
}

}  // namespace headrace
