#include "dataset/views/dataset_join.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "dataset/ome/ome_axes.h"
#include "dataset/views/array_views.h"
#include "dataset/views/dataset_views.h"
#include "dataset/views/read_values.h"
#include "format/group_metadata.h"
#include "headrace/text.h"
#include "view/transposed.h"

namespace headrace {
namespace {

// One source's part of a coordinate would make a poor chunk.
Array without_native_chunks(const Array& array) {
  auto state = std::make_shared<Array::State>(array.state());
  state->metadata.has_native_chunks = false;
  return Array(std::move(state));
}

// A new axis goes where OME-Zarr wants it, which need not be first.
void sort_image_axes(Variable& level) {
  const AxisList axes = level.meaning.axes;
  const std::vector<int> order = image_order(axes);
  if (std::ranges::is_sorted(order)) return;
  level.array = transposed(level.array, order);
  for (std::size_t at = 0; at < order.size(); ++at) level.meaning.axes[at] = axes[order[at]];
}

}  // namespace

std::optional<std::string> describe_difference(const Variable& variable, const Variable& other,
                                               std::uint64_t other_digest, Call& call) {
  const Array& array = variable.array;
  if (array.shape() != other.array.shape() || array.type() != other.array.type()) {
    return fmt::format("is {} {}, but {} is {} {}", format_shape(array.shape()),
                       array.type().name(), other.name(), format_shape(other.array.shape()),
                       other.array.type().name());
  }
  const auto encoding = [](const Variable& own) {
    return encoding_of(own.array.state().metadata, own.meaning);
  };
  const auto difference = encoding_difference(encoding(variable), encoding(other));
  // A missing value that neither uses makes no difference.
  if (difference && difference->part != EncodingDifference::Part::missing)
    return difference->describe(other.name());
  if (digest_of_values(array, call) != other_digest) return "has other values than " + other.name();
  return std::nullopt;
}

std::string exclude_advice(const std::string& path, const Call& call) {
  return fmt::format("To leave it out, give {}.",
                     call.options().command_line ? "--exclude " + path
                                                 : fmt::format("exclude=[\"{}\"] to copy", path));
}

DatasetJoin::DatasetJoin(OpenDataset first, const std::string& first_label, std::size_t count,
                         bool stacks, const JoinOptions& options, OpenerFactory opener_for,
                         JoinContext& context)
    : first_(std::move(first)),
      count_(count),
      axis_(options.axis.name),
      name_(options.name),
      context_(context) {
  first_.require_readable();
  first_.require_independent_arrays();
  for (const auto& [path, own] : first_.variables) {
    if (first_.is_derived(path)) continue;
    Member& member = members_.emplace_back();
    member.path = path;
    member.axis = {axis_, stacks ? std::nullopt : own.axis(axis_)};
    // One mask often serves all channels.
    const bool is_shared_label =
        own.role == Variable::Role::label && axis_type_of(axis_) == "channel" &&
        (!member.axis.existing || own.array.shape()[*member.axis.existing] == 1);
    const bool is_joined =
        !is_shared_label && (stacks ? is_stacked(path, own) : member.axis.existing.has_value());
    if (!is_joined) member.digest = digest_of_values(own.array, context.call());
    if (!is_joined && !(stacks && own.role == Variable::Role::coordinate)) continue;
    member.opener = opener_for(path);
    member.join.emplace(
        ArrayJoin::Source{.array = own.array, .meaning = own.meaning, .label = first_label}, count,
        JoinOptions{.axis = member.axis,
                    .name = join_path(name_, path),
                    .common_type = own.is_coordinate() ? std::nullopt : options.common_type,
                    .states_meaning = false},
        context);
    note_alignment(0, first_, member);
  }
}

// A scalar that is named after the axis becomes its index, and takes its bounds along.
bool DatasetJoin::is_stacked(const std::string& path, const Variable& variable) const {
  if (!variable.is_coordinate() || base_name(path) == axis_) return true;
  const auto index = first_.variables.find(member_path(parent_path(path), axis_));
  return index != first_.variables.end() &&
         string_member(parse_json(index->second.array.attributes()), "bounds") == base_name(path);
}

void DatasetJoin::note_alignment(std::size_t place, const OpenDataset& source,
                                 Member& member) const {
  const Variable& own = source.variables.at(member.path);
  if (!own.is_of_image() || !member.axis.existing || place + 1 == count_) return;
  const Variable& full = source.variables.at(own.full_resolution);
  const std::optional<int> full_axis = full.axis(axis_);
  if (!full_axis) return;
  const double covered = static_cast<double>(own.array.shape()[*member.axis.existing]) *
                         downsampling_factor(own, *member.axis.existing, full, *full_axis);
  if (std::abs(covered - static_cast<double>(full.array.shape()[*full_axis])) >= 0.5)
    member.is_misaligned = true;
}

void DatasetJoin::add(std::size_t place, const OpenDataset& source,
                      std::optional<std::size_t> number, const std::string& label) {
  Call& call = context_.call();
  source.require_readable();
  for (const auto& [has, lacks] :
       {std::pair(&std::as_const(first_), &source), std::pair(&source, &std::as_const(first_))}) {
    for (const auto& [path, own] : has->variables) {
      if (lacks->variables.contains(path) || has->is_derived(path)) continue;
      fail(ErrorKind::invalid_argument, "{}: has no array '{:.200}', but {} has. {}", lacks->name(),
           path, has->name(), exclude_advice(path, call));
    }
  }
  // A grid that differs is the cause of whatever else does, so the indexes come first.
  for (const bool indexes : {true, false}) {
    for (Member& member : members_) {
      const Variable& first = first_.variables.at(member.path);
      if ((first.role == Variable::Role::index) != indexes) continue;
      const Variable& own = source.variables.at(member.path);
      const auto difference =
          member.digest ? describe_difference(own, first, *member.digest, call) : std::nullopt;
      if (difference && !member.join) {
        fail(ErrorKind::invalid_argument, "{}: {}{}", own.name(), *difference,
             indexes ? ", so the sources lie on different grids"
                     : fmt::format(", and is not joined along '{:.80}'. {}", axis_,
                                   exclude_advice(member.path, call)));
      }
      if (difference) member.differs = true;
      if (!member.join) continue;
      member.join->add(place, {own.array, own.meaning, number ? member.opener : nullptr,
                               number.value_or(0), label});
      note_alignment(place, source, member);
    }
  }
}

void DatasetJoin::finish_member(Member& member) {
  if (!member.join || (member.digest && !member.differs)) return;
  if (member.is_misaligned) {
    context_.warn(name_,
                  "the levels whose voxels would span two sources are left out. A copy with a "
                  "pyramid makes new ones.");
    first_.variables.erase(member.path);
    return;
  }
  Variable& own = first_.variables.at(member.path);
  const JoinedArray joined = std::move(*member.join).finish();
  member.join.reset();
  own.array = joined_in_context(joined, own.array, member.axis);
  own.meaning = joined.meaning;
  if (own.is_of_image()) sort_image_axes(own);
  const bool is_index = own.meaning.axes.size() == 1 && base_name(member.path) == axis_;
  if (own.is_coordinate() || is_index) own.array = without_native_chunks(own.array);
  if (is_index && is_convertible(own.array.type(), DataType::parse("f8")) &&
      !is_monotonic(own.array, context_.call())) {
    context_.warn(name_,
                  fmt::format("its coordinate '{:.80}' is out of order or repeats a value. The "
                              "sources are joined in the order given, or in that of their names.",
                              axis_));
  }
}

Group DatasetJoin::finish() && {
  for (Member& member : members_) finish_member(member);
  return std::move(first_).to_view(name_, {axis_}, context_.call());
}

}  // namespace headrace
