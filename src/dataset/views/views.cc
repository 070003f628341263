// The public functions that make views.
#include "headrace/views.h"

#include "dataset/views/array_views.h"
#include "dataset/views/dataset_views.h"
#include "dataset/views/join_sources.h"
#include "headrace/detail/view_properties.h"
#include "meaning/conventions.h"
#include "node/group_view.h"
#include "view/view_store.h"

namespace headrace {

ArrayOrGroup open_any(const Location& location, Array::Mode mode, const RunOptions& run) {
  Call call(without_progress(run));
  return open_or_join(location, mode, {}, call);
}

ArrayOrGroup select(const ArrayOrGroup& node, const Selection& by_position,
                    const NamedSelection& by_name, const RunOptions& run) {
  Call call(without_progress(run));
  if (const auto* group = std::get_if<Group>(&node))
    return change_dataset(*group, {.by_position = by_position, .by_name = by_name}, call);
  const auto& array = std::get<Array>(node);
  // The image above a level may be what names its axes.
  const AxisList axes =
      by_name.empty() ? AxisList(array.shape().size()) : read_meaning(array, call).axes;
  return select_array(array,
                      combine_selections(by_position, by_name, axes, array.state().store->name()));
}

ArrayOrGroup astype(const ArrayOrGroup& node, const DataType& type, const RunOptions& run) {
  if (const auto* array = std::get_if<Array>(&node)) return cast_array(*array, type);
  Call call(without_progress(run));
  return change_dataset(std::get<Group>(node), {.cast_type = type}, call);
}

ArrayOrGroup unpack(const ArrayOrGroup& node, const std::optional<DataType>& type,
                    const RunOptions& run) {
  Call call(without_progress(run));
  if (const auto* array = std::get_if<Array>(&node))
    return unpack_array(*array, read_meaning(*array, call), type);
  return change_dataset(std::get<Group>(node), {.unpack = true, .unpacked_type = type}, call);
}

ArrayOrGroup concat(const Sources& sources, const std::string& axis, const RunOptions& run) {
  Call call(without_progress(run));
  return join_sources(sources, {JoinRequest::Kind::concat, axis}, call);
}

ArrayOrGroup stack(const Sources& sources, const std::string& axis, const RunOptions& run) {
  Call call(without_progress(run));
  return join_sources(sources, {JoinRequest::Kind::stack, axis}, call);
}

std::string name_of(const ArrayOrGroup& node) { return store_of(node).name(); }

std::string view_identity(const ArrayOrGroup& node) {
  const auto* const view = dynamic_cast<const ViewStore*>(&store_of(node));
  return view != nullptr ? view->identity() : "";
}

Sources expand_sources(const Sources& sources, const RunOptions& run) {
  Call call(without_progress(run));
  return expand_sources(sources, call);
}

}  // namespace headrace
