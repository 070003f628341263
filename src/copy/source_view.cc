#include "copy/source_view.h"

#include "base/fail.h"
#include "dataset/array_conversion.h"
#include "dataset/views/array_views.h"
#include "dataset/views/dataset_views.h"
#include "dataset/views/join_sources.h"
#include "dataset/views/source_names.h"
#include "headrace/detail/copy_source.h"
#include "headrace/detail/view_properties.h"
#include "node/open.h"

namespace headrace {
namespace copying {
namespace {

std::optional<DataType> unpacked_type_for(const CopyOptions& options) {
  return options.dtype && options.dtype->kind == DataType::Kind::floating ? options.dtype
                                                                          : std::nullopt;
}

MemberFilter take_filter(CopyOptions& options) {
  return {std::exchange(options.variables, {}), std::exchange(options.exclude, {})};
}

CopySource as_source(const ArrayOrGroup& node) {
  return std::visit([](const auto& own) { return CopySource(own); }, node);
}

Sources as_list(const CopySource& source) {
  if (const auto* view = std::get_if<View>(&source)) return {array_in_memory(*view)};
  if (const auto* group = std::get_if<Group>(&source)) return {*group};
  return {std::get<Array>(source)};
}

ArrayOrGroup join(const Sources& sources, CopyOptions& options, Call& call) {
  if (!options.concat.empty() && !options.stack.empty())
    fail(ErrorKind::invalid_argument, "give either concat or stack, not both");
  const bool stacks = !options.stack.empty();
  const std::string axis = std::exchange(stacks ? options.stack : options.concat, {});
  ArrayOrGroup joined =
      join_sources(sources,
                   {stacks ? JoinRequest::Kind::stack : JoinRequest::Kind::concat, axis,
                    take_filter(options), std::exchange(options.series, {}), options.dims,
                    options.unpack ? unpacked_type_for(options) : options.dtype},
                   call);
  // The names may be for the axes of the sources alone.
  if (const auto* array = std::get_if<Array>(&joined);
      array != nullptr && stacks && !options.dims.empty()) {
    const std::size_t rank = array->shape().size();
    options.dims = axis_names(options.dims, {rank, rank - 1});
    if (options.dims.size() + 1 == rank) options.dims.insert(options.dims.begin(), axis);
  }
  return joined;
}

CopySource open_only(const Sources& sources, CopyOptions& options, Call& call) {
  const Sources expanded = expand_sources(sources, call);
  if (expanded.size() > 1) {
    fail(ErrorKind::invalid_argument, "there are {} sources, so say how to join them: {}",
         expanded.size(),
         call.options().command_line
             ? "--concat AXIS along an axis that they have, or --stack AXIS along a new one"
             : "concat= an axis that they have, or stack= a new one");
  }
  if (const auto* array = std::get_if<Array>(expanded.data())) return *array;
  if (const auto* group = std::get_if<Group>(expanded.data())) return *group;
  const auto& location = std::get<Location>(expanded.front());
  // A member that is left out need not fit the join.
  if (has_fields(location.url) && !(options.variables.empty() && options.exclude.empty())) {
    const ArrayOrGroup node =
        open_or_join(location, Array::Mode::read, {options.variables, options.exclude}, call);
    if (const auto* group = std::get_if<Group>(&node); group != nullptr && group->state().view)
      take_filter(options);
    return as_source(node);
  }
  return as_source(open_source(location, options.series, call.options()));
}

CopySource open_given(const CopySource& source, CopyOptions& options, Call& call) {
  const bool joins = !options.concat.empty() || !options.stack.empty();
  if (const auto* list = std::get_if<Sources>(&source))
    return joins ? as_source(join(*list, options, call)) : open_only(*list, options, call);
  return joins ? as_source(join(as_list(source), options, call)) : source;
}

// Turns the selection by name into one by position.
void resolve_names(const CopySource& source, CopyOptions& options, Call& call) {
  const auto* const array = std::get_if<Array>(&source);
  const Shape shape = array != nullptr ? array->shape() : std::get<View>(source).shape;
  Meaning meaning =
      array != nullptr ? read_meaning(*array, call) : Meaning{.axes = AxisList(shape.size())};
  const std::vector<std::string> names = axis_names(options.dims, {shape.size()});
  if (names.size() == shape.size()) rename_axes(meaning, shape, names);
  options.select =
      combine_selections(options.select, std::exchange(options.select_by_name, {}), meaning.axes,
                         array != nullptr ? array->state().store->name() : "the source");
}

}  // namespace

CopySource source_view(const CopySource& given, CopyOptions& options, Call& call) {
  CopySource source = open_given(given, options, call);
  if (const auto* group = std::get_if<Group>(&source)) {
    const DatasetChanges changes = {take_filter(options),
                                    std::exchange(options.select, {}),
                                    std::exchange(options.select_by_name, {}),
                                    std::exchange(options.unpack, false),
                                    unpacked_type_for(options),
                                    std::exchange(options.dtype, {})};
    return changes.empty() ? source : change_dataset(*group, changes, call);
  }
  if (!take_filter(options).empty())
    fail(ErrorKind::invalid_argument, "the source is an array, so it has no variables to choose");
  if (!options.select_by_name.empty()) resolve_names(source, options, call);
  const bool needs_array =
      options.unpack || options.dtype || !options.append.empty() || !options.at_by_name.empty();
  if (const auto* view = std::get_if<View>(&source); view != nullptr && needs_array)
    return array_in_memory(*view);
  return source;
}

Array with_requested_type(const Array& array, const CopyOptions& options, Call& call) {
  const Array unpacked =
      options.unpack ? unpack_array(array, read_meaning(array, call), unpacked_type_for(options))
                     : array;
  return options.dtype && options.dtype != unpacked.type() ? cast_array(unpacked, *options.dtype)
                                                           : unpacked;
}

}  // namespace copying

ArrayOrGroup join_for_copy(const Sources& sources, CopyOptions& options, const RunOptions& run) {
  Call call(without_progress(run));
  return copying::join(sources, options, call);
}

}  // namespace headrace
