#include "stream/stream_target.h"

#include "dataset/dataset_model.h"
#include "stream/position_groups.h"

namespace headrace::streaming {

LevelArrays StreamTarget::arrays_at(const std::string& level, std::size_t levels) const {
  std::vector<std::string> paths = position_paths(acquisition.positions);
  if (paths.empty()) paths.emplace_back();
  for (std::string& path : paths) path = member_path(path, level);
  return {root, paths, levels};
}

void StreamTarget::set_halvings(std::vector<Halving> stored) {
  const FrameLayout& layout = *starts.front().layout;
  halvings = std::move(stored);
  for (Halving& halving : halvings) {
    halving.factors = layout.order.from_stored(halving.factors, 1);
    if (std::count(halving.factors.begin(), halving.factors.begin() + layout.leading_axes, 2) > 1) {
      fail(ErrorKind::invalid_argument,
           "{}: a live pyramid needs frames that have all axes of space but one", root->name());
    }
  }
}

void StreamTarget::store_acquisition(bool sync, Call& call) const {
  if (acquisition != stored_acquisition) write_acquisition(*root, acquisition, sync, call);
}

void require_streamable(const Store& store, const DataType& type, Format format) {
  if (type.variable()) {
    fail(ErrorKind::invalid_argument, "{}: frames must have values of a fixed size, not {}",
         store.name(), type.name());
  }
  if (format != Format::zarr3 && format != Format::zarr2 && format != Format::n5) {
    fail(ErrorKind::invalid_argument, "{}: a stream cannot write {}. Use zarr3, zarr2 or n5.",
         store.name(), format_name(format));
  }
}

WriteIntent starting_intent(bool overwrite) {
  return {.job = {.job = identity_of("stream"), .source = "a stream that was starting"},
          .resumable = false,
          .overwrite = overwrite};
}

}  // namespace headrace::streaming
