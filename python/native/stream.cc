#include "headrace/stream.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "bindings.h"
#include "call_scope.h"
#include "convert.h"

namespace headrace::python {
namespace {

// Destroying a stream waits for its tasks, which may need the GIL to ask for credentials.
struct StreamHandle {
  explicit StreamHandle(Stream opened) : stream(std::make_unique<Stream>(std::move(opened))) {}
  StreamHandle(StreamHandle&&) = default;
  ~StreamHandle() {
    if (!stream) return;
    const GilRelease released;
    stream.reset();
  }

  std::unique_ptr<Stream> stream;
};

using NamedStage = std::pair<std::string, std::map<std::string, double>>;

StreamHandle open_stream(const Location& location, std::optional<Shape> frame_shape,
                         const std::optional<std::string>& code, Shape inner_shape,
                         const Layout& layout, DimensionNames dims, std::string attributes,
                         std::optional<Pyramid> pyramid, bool append, bool overwrite,
                         const std::vector<NamedStage>& positions,
                         std::vector<std::string> channels, const Run& run) {
  StreamSpec spec = {.frame_shape = std::move(frame_shape),
                     .type = code ? std::optional(DataType::parse(*code)) : std::nullopt,
                     .inner_shape = std::move(inner_shape),
                     .layout = layout,
                     .dims = std::move(dims),
                     .attributes = std::move(attributes),
                     .pyramid = std::move(pyramid),
                     .append = append,
                     .overwrite = overwrite,
                     .channels = std::move(channels)};
  for (const auto& [name, stage] : positions) spec.positions.push_back({name, stage});
  return StreamHandle(
      without_gil(run, [&](const RunOptions& options) { return Stream(location, spec, options); }));
}

// Runs on any thread, which holds none of the stream's locks.
void release_borrowed(const Buffer* buffer) {
  try {
    const GilAcquire gil;
    delete buffer;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): Python is exiting, so it may stay.
  }
}

std::int64_t append_frames(const StreamHandle& handle, nb::handle values, std::string_view code,
                           bool swapped, std::vector<std::string> metadata, bool borrow,
                           double timeout, const Run& run) {
  const std::shared_ptr<const Buffer> buffer(new Buffer(values, code, Buffer::Access::read),
                                             release_borrowed);
  View view = buffer->view();
  view.swapped = swapped;
  const AppendOptions append = {.metadata = std::move(metadata),
                                .owner = borrow ? buffer : nullptr,
                                .timeout = Stream::Seconds(timeout)};
  return without_gil(run, [&](const RunOptions& options) {
    return handle.stream->append_with(view, append, options);
  });
}

void skip_frames(const StreamHandle& handle, std::int64_t count, const Run& run) {
  CallScope::run(run, [&](const RunOptions& options) { handle.stream->skip(count, options); });
}

std::vector<std::optional<std::string>> read_frame_metadata(const Location& location,
                                                            const Run& run) {
  return without_gil(run,
                     [&](const RunOptions& options) { return frame_metadata(location, options); });
}

nb::dict stream_stats(const StreamHandle& handle) {
  const StreamStats stats = handle.stream->stats();
  nb::dict fields = to_dict(stats);
  fields["frames"] = stats.frames;
  fields["frames_per_second"] = stats.frames_per_second;
  fields["backlog"] = stats.backlog;
  fields["peak_backlog"] = stats.peak_backlog;
  fields["stall_seconds"] = stats.stall_seconds;
  fields["longest_stall"] = stats.longest_stall;
  return fields;
}

template <void (Stream::*kMethod)(const RunOptions&)>
void call_stream(const StreamHandle& handle, const Run& run) {
  CallScope::run(run, [&](const RunOptions& options) { (*handle.stream.*kMethod)(options); });
}

}  // namespace

void bind_stream(nb::module_& module) {
  using Handle = const StreamHandle&;
  nb::class_<StreamHandle>(module, "Stream")
      .def_static("open", &open_stream, nb::arg("location"), nb::arg("frame_shape").none(),
                  nb::arg("code").none(), nb::arg("inner_shape"), nb::arg("layout"),
                  nb::arg("dims"), nb::arg("attributes"), nb::arg("pyramid").none(),
                  nb::arg("append"), nb::arg("overwrite"), nb::arg("positions"),
                  nb::arg("channels"), nb::arg("run"))
      .def_prop_ro("frame_shape",
                   [](Handle handle) { return to_tuple(handle.stream->frame_shape()); })
      .def_prop_ro("inner_shape",
                   [](Handle handle) { return to_tuple(handle.stream->inner_shape()); })
      .def_prop_ro("code", [](Handle handle) { return handle.stream->type().code(); })
      .def_prop_ro("frames", [](Handle handle) { return handle.stream->frames(); })
      .def_prop_ro("safe_frames", [](Handle handle) { return handle.stream->safe_frames(); })
      .def_prop_ro("closed", [](Handle handle) { return handle.stream->closed(); })
      .def("stats", &stream_stats)
      .def("append", &append_frames)
      .def("skip", &skip_frames)
      .def("flush", &call_stream<&Stream::flush>)
      .def("close", &call_stream<&Stream::close>);
  module.def("frame_metadata", &read_frame_metadata);
}

}  // namespace headrace::python
