#include "dataset/views/update.h"

#include <algorithm>
#include <atomic>

#include "base/fail.h"
#include "base/fingerprint.h"
#include "base/strings.h"
#include "dataset/views/array_views.h"
#include "dataset/views/dataset_join.h"
#include "dataset/views/join_sources.h"
#include "dataset/views/read_values.h"
#include "headrace/text.h"
#include "meaning/cf_time.h"
#include "node/group_view.h"
#include "view/joined_meaning.h"

namespace headrace {
namespace {

// The variables of a dataset, or an array as the one variable with the empty path.
struct Side {
  Side(const ArrayOrGroup& node, Call& call) : name(store_of(node).name()) {
    if (const auto* array = std::get_if<Array>(&node)) {
      variables.emplace("", Variable{*array, read_meaning(*array, call)});
      return;
    }
    dataset.emplace(std::get<Group>(node), MemberFilter(), OpenDataset::Detail::members, call);
    dataset->require_readable();
    dataset->require_independent_arrays();
    variables = dataset->variables;
  }

  // What Variable::axis() takes.
  std::string axis_key(const std::string& given) const {
    if (dataset) return dataset->require_axis_name(given);
    return std::to_string(require_axis(variables.at("").meaning.axes, given, name));
  }

  std::string name;
  std::optional<OpenDataset> dataset;
  std::map<std::string, Variable> variables;
};

// Returns the source's values as the target must store them.
Array encoded_like(const Variable& source, const Variable& target, Call& call) {
  using Part = EncodingDifference::Part;
  const ValueEncoding from = encoding_of(source.array.state().metadata, source.meaning);
  ValueEncoding to = encoding_of(target.array.state().metadata, target.meaning);
  const auto difference = encoding_difference(from, to);
  if (source.meaning.categories) require_same_flags(source.array, target.array);
  if (!difference && from.type == to.type) return source.array;
  if (!difference && is_paddable(from.type, to.type)) return reencoded_view(source.array, from, to);
  const auto refuse = [&](std::string_view advice) {
    fail(ErrorKind::invalid_argument, "{}: {}{}", source.name(),
         difference ? difference->describe(target.name())
                    : fmt::format("has the data type {}, but {} has {}", from.type.name(),
                                  target.name(), to.type.name()),
         advice);
  };
  const auto option = [&](const std::string& name) {
    return call.options().command_line ? "--" + name : name;
  };
  const bool is_time = TimeUnits::parse(from.packing) && TimeUnits::parse(to.packing);
  const bool is_floating = to.type.kind == DataType::Kind::floating;
  if (!is_convertible(from.type, to.type) ||
      (difference &&
       (difference->part == Part::calendar || (difference->part == Part::units && !is_time)))) {
    refuse("");
  }
  if (is_floating && to.missing.empty()) to.missing = unpacked_encoding(from, to.type).missing;
  if (to.missing.empty() && !from.markers().empty()) refuse("");
  if (from.is_scaled() && !is_floating &&
      !(to.is_scaled() && is_lossless(conversion_between(from, to)))) {
    refuse(
        fmt::format(", so its values would be rounded. To allow that, give {0}. A destination that "
                    "was made with {0} takes them as they are.",
                    option("unpack")));
  }
  const bool is_decoded =
      from.is_scaled() || to.is_scaled() || (is_floating && !from.markers().empty());
  if (from.type != to.type && !is_time && !is_decoded)
    refuse(fmt::format(". Cast it with {}.", option("dtype")));
  if (to.is_scaled() && from.type.kind == DataType::Kind::floating && !is_floating) {
    call.warn(fmt::format("{}: is packed, so the new values are rounded to steps of {}",
                          target.name(), to.packing.scale));
  }
  return reencoded_view(source.array, from, to);
}

// The part of the target that the source is written to.
Selection written_part(const ArrayUpdate& array) {
  Selection part;
  for (const std::int64_t length : array.source.shape()) {
    const std::int64_t start = array.at[part.size()];
    part.emplace_back(Slice{start, start + length});
  }
  return part;
}

// Throws if the target says that its values there lie elsewhere, or are other channels. What either
// does not state is taken to agree.
void require_same_place(const Variable& source, const Variable& target, const ArrayUpdate& array) {
  const Meaning expected = selected_meaning(target.meaning, array.shape, written_part(array));
  Meaning own = source.meaning;
  if (own.crs.empty() || expected.crs.empty()) own.crs = expected.crs;
  for (std::size_t axis = 0; axis < own.axes.size(); ++axis) {
    if (!expected.axes[axis].spatial()) own.axes[axis].origin = expected.axes[axis].origin;
  }
  JoinedMeaning joined({}, expected);
  for (const Mismatch mismatch : joined.add(own, 1)) {
    if (joined.is_other_grid(mismatch)) refuse_other_grid(source.name(), target.name(), mismatch);
  }
  for (std::size_t at = 0; at < std::min(own.channels.size(), expected.channels.size()); ++at) {
    const std::string& name = own.channels[at].name;
    const std::string& wanted = expected.channels[at].name;
    if (name == wanted || name.empty() || wanted.empty()) continue;
    fail(ErrorKind::invalid_argument, "{}: has the channel '{:.80}' where {} has '{:.80}'",
         source.name(), name, target.name(), wanted);
  }
}

// Throws if the target has any of the new coordinates before `end`.
void require_new_coordinates(const ArrayUpdate& index, const std::string& source, Call& call) {
  const std::int64_t length = index.source.shape().front();
  if (static_cast<std::uint64_t>(length) > call.memory_limit() / 4 / sizeof(std::uint64_t)) {
    fail(ErrorKind::memory,
         "{}: has too many coordinates to compare within {}. Raise the memory limit.", source,
         format_size(call.memory_limit()));
  }
  std::vector<std::uint64_t> added(static_cast<std::size_t>(length));
  visit_values(index.source, call,
               [&](std::int64_t at, std::string_view bytes) { added[at] = fingerprint(bytes); });
  std::ranges::sort(added);
  std::atomic<std::int64_t> count = 0;
  visit_values(selected_view(index.target, {Slice{0, index.at.front()}}), call,
               [&](std::int64_t /*at*/, std::string_view bytes) {
                 if (std::ranges::binary_search(added, fingerprint(bytes))) ++count;
               });
  if (count == 0) return;
  fail(ErrorKind::already_exists, "{}: already has {} of the {} of {}, so nothing is appended",
       index.target.state().store->name(), count.load(), counted(length, "coordinate"), source);
}

class UpdatePlanner {
 public:
  UpdatePlanner(const ArrayOrGroup& destination, const CopyOptions& options, Call& call)
      : target_(destination, call), appends_(!options.append.empty()), call_(call) {
    if (appends_) offsets_[target_.axis_key(options.append)] = 0;
    for (const auto& [name, offset] : options.at_by_name) {
      if (!offsets_.emplace(target_.axis_key(name), offset).second)
        fail(ErrorKind::invalid_argument, "the axis '{:.80}' has two offsets", name);
    }
  }

  Update run(const ArrayOrGroup& given, const Shape& unfinished) && {
    const Side source = with_first_axis(given);
    for (const auto& [path, own] : source.variables) {
      if (target_.variables.contains(path)) continue;
      fail(ErrorKind::invalid_argument, "{}: has no array '{:.200}' to take that of {}. {}",
           target_.name, path, source.name, exclude_advice(path, call_));
    }
    for (const bool indexes : {false, true}) {
      for (const auto& [path, target] : target_.variables) {
        if ((target.role == Variable::Role::index) == indexes) add(path, target, source);
      }
    }
    if (update_.arrays.empty())
      fail(ErrorKind::invalid_argument, "{}: has no array with the axis '{:.80}'", source.name,
           offsets_.begin()->first);
    if (appends_) place_at_end(unfinished);
    for (const ArrayUpdate& array : update_.arrays) {
      const Variable& target = target_.variables.at(array.path);
      require_same_place(source.variables.at(array.path), target, array);
      if (target.is_coordinate()) require_values_fit(array, target);
      if (target.role == Variable::Role::index) check_index(array, source.name);
    }
    if (appends_ && repeats_last_coordinates()) {
      fail(ErrorKind::already_exists,
           "{}: already ends with the coordinates of {}, so nothing is appended", target_.name,
           source.name);
    }
    return std::move(update_);
  }

 private:
  // A source without the axis is one index of it, as a frame is of a movie.
  Side with_first_axis(const ArrayOrGroup& given) const {
    Side source(given, call_);
    if (source.dataset.has_value() != target_.dataset.has_value()) {
      fail(ErrorKind::invalid_argument, "{}: is {}, but {} is {}. Name an array in the group.",
           source.name, source.dataset ? "a group" : "an array", target_.name,
           source.dataset ? "an array" : "a group");
    }
    std::string axis = offsets_.begin()->first;
    if (offsets_.size() > 1 || (source.dataset && source.dataset->find_axis_name(axis)))
      return source;
    if (!source.dataset) {
      const AxisList& axes = target_.variables.at("").meaning.axes;
      if (axis != "0" || source.variables.at("").meaning.axes.size() + 1 != axes.size())
        return source;
      axis = axes.front().name.empty() ? "i" : axes.front().name;
    }
    const auto one = std::visit([](const auto& node) { return Sources{node}; }, given);
    return {join_sources(one, {JoinRequest::Kind::stack, axis}, call_), call_};
  }

  void add(const std::string& path, const Variable& target, const Side& source) {
    const Shape shape = target.array.shape();
    Shape at(shape.size());
    std::vector<bool> is_placed(shape.size());
    for (const auto& [key, offset] : offsets_) {
      const std::optional<int> axis = target.axis(key);
      if (!axis) continue;
      at[*axis] = offset;
      is_placed[*axis] = true;
    }
    const bool is_written = std::ranges::count(is_placed, true) > 0;
    const auto found = source.variables.find(path);
    if (found == source.variables.end()) {
      if (!is_written || !appends_) return;
      fail(ErrorKind::invalid_argument,
           "{}: has no array '{:.200}', which must grow with the others in {}", source.name, path,
           target_.name);
    }
    const Variable& own = found->second;
    if (target_.dataset && target_.dataset->is_derived(path)) {
      fail(ErrorKind::unsupported,
           "{}: would be out of date. Join the datasets into a new one instead.", target.name());
    }
    require_same_axes(own, target, is_placed);
    const Array values = encoded_like(own, target, call_);
    if (is_written) return update_.arrays.push_back({path, values, target.array, at, shape});
    const std::uint64_t digest = digest_of_values(target.array, call_);
    if (const auto difference =
            describe_difference({values, target.meaning}, target, digest, call_)) {
      fail(ErrorKind::invalid_argument, "{}: {}, and has no axis '{:.80}'. {}", own.name(),
           *difference, offsets_.begin()->first,
           target.role == Variable::Role::index ? "The source lies on another grid."
                                                : exclude_advice(path, call_));
    }
  }

  void require_same_axes(const Variable& own, const Variable& target,
                         const std::vector<bool>& is_placed) const {
    const Shape shape = own.array.shape();
    const Shape wanted = target.array.shape();
    bool fits = shape.size() == wanted.size();
    for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
      const Axis& named = own.meaning.axes[axis];
      const Axis& other = target.meaning.axes[axis];
      fits = is_placed[axis] || shape[axis] == wanted[axis];
      if (named.name != other.name && !named.name.empty() && !other.name.empty() &&
          !is_sequence_name(named.name) && !is_sequence_name(other.name)) {
        fail(ErrorKind::invalid_argument, "{}: its axis {} is '{:.80}', but that of {} is '{:.80}'",
             own.name(), axis, named.name, target.name(), other.name);
      }
      if (appends_ && is_placed[axis] && axis == channel_axis(target.meaning.axes) &&
          !target.meaning.channels.empty()) {
        fail(ErrorKind::unsupported,
             "{}: names its channels, so it cannot get more. Join the images into a new one "
             "instead.",
             target.name());
      }
      if (!is_placed[axis] || !target.is_of_image()) continue;
      const Variable& full = target_.variables.at(target.full_resolution);
      if (const auto along = full.axis(other.name);
          along && full.array.shape()[*along] != wanted[axis]) {
        fail(ErrorKind::unsupported,
             "{}: is downsampled along '{:.80}'. Join the images into a new one instead.",
             target.name(), other.name);
      }
    }
    if (fits) return;
    fail(ErrorKind::invalid_argument,
         "{}: has the shape {}, but {} has {}. Only the named axes may differ.", own.name(),
         format_shape(shape), target.name(), format_shape(wanted));
  }

  void place_at_end(const Shape& unfinished) {
    const std::string& key = offsets_.begin()->first;
    for (std::size_t number = 0; number < update_.arrays.size(); ++number) {
      ArrayUpdate& array = update_.arrays[number];
      const int axis = target_.variables.at(array.path).axis(key).value();
      const std::int64_t length = array.shape[axis];
      array.at[axis] = unfinished.size() == update_.arrays.size()
                           ? std::min(unfinished[number], length)
                           : length;
      array.shape[axis] = array.at[axis] + array.source.shape()[axis];
      update_.offsets.push_back(array.at[axis]);
      // Arrays whose axes have no names are independent of one another.
      if (parse_integer(key) || !unfinished.empty() || array.at[axis] == update_.offsets.front())
        continue;
      fail(ErrorKind::damaged, "{}: has the length {} along '{:.80}', but {} has {}",
           array.target.state().store->name(), length, key,
           update_.arrays.front().target.state().store->name(), update_.offsets.front());
    }
  }

  // Finds a time that the target's type cannot hold, before anything is written.
  void require_values_fit(const ArrayUpdate& array, const Variable& target) const {
    try {
      if (TimeUnits::parse(target.meaning.packing)) digest_of_values(array.source, call_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::overflow) throw;
      fail(error.kind(),
           "{}. {} counts in '{:.80}'. A join of the two into a new dataset takes a finer unit.",
           error.what(), target.name(), target.meaning.packing.units);
    }
  }

  // Coordinates other than an index, such as the times of observations, may repeat single values.
  // So only a repeat of all of them shows that this append has been made.
  bool repeats_last_coordinates() const {
    bool any = false;
    for (const ArrayUpdate& array : update_.arrays) {
      const Variable& target = target_.variables.at(array.path);
      if (!target.is_coordinate()) continue;
      const int axis = target.axis(offsets_.begin()->first).value();
      const std::int64_t length = array.source.shape()[axis];
      if (length == 0 || length > array.at[axis]) return false;
      Selection last(array.at.size());
      last[axis] = Slice{array.at[axis] - length, array.at[axis]};
      if (digest_of_values(selected_view(array.target, last), call_) !=
          digest_of_values(array.source, call_))
        return false;
      any = true;
    }
    return any;
  }

  void check_order(const ArrayUpdate& index, const std::string& source) const {
    const std::int64_t end = index.at.front();
    if (end < 2 || !is_convertible(index.target.type(), DataType::parse("f8"))) return;
    Metadata joined = index.target.state().metadata;
    const Shape lengths = {2, index.source.shape().front()};
    set_view_grid(joined, {lengths[0] + lengths[1]}, {lengths[0]}, {lengths[0]});
    const ViewPointer tree = concatenated(
        {tree_of(selected_view(index.target, {Slice{end - 2, end}})), tree_of(index.source)}, 0,
        lengths);
    if (is_monotonic(make_view(index.target, std::move(joined), tree), call_)) return;
    call_.warn(fmt::format("{}: is out of order with the coordinates of {} at its end",
                           index.target.state().store->name(), source));
  }

  void check_index(const ArrayUpdate& index, const std::string& source) const {
    if (appends_) {
      require_new_coordinates(index, source, call_);
      return check_order(index, source);
    }
    const Slice replaced = {index.at.front(), index.at.front() + index.source.shape().front()};
    if (digest_of_values(index.source, call_) ==
            digest_of_values(selected_view(index.target, {replaced}), call_) ||
        replaced.stop > index.shape.front()) {
      return;
    }
    call_.warn(fmt::format("{}: has other coordinates at that offset, and gets those of {}",
                           index.target.state().store->name(), source));
  }

  const Side target_;
  const bool appends_;
  Call& call_;
  std::map<std::string, std::int64_t> offsets_;  // By Side::axis_key().
  Update update_;
};

}  // namespace

Update plan_update(const ArrayOrGroup& source, const ArrayOrGroup& destination,
                   const CopyOptions& options, const Shape& unfinished, Call& call) {
  Update update = UpdatePlanner(destination, options, call).run(source, unfinished);
  for (const auto& [name, offset] : options.at_by_name) update.offsets.push_back(offset);
  return update;
}

}  // namespace headrace
