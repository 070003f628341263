#include "headrace/stream.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "bindings.h"
#include "convert.h"
#include "session.h"

namespace headrace::python {
namespace {

// Destroying a stream waits for its tasks, which may need the GIL to ask for credentials.
struct HeldStream {
  explicit HeldStream(Stream opened) : stream(std::make_unique<Stream>(std::move(opened))) {}
  HeldStream(HeldStream&&) = default;
  ~HeldStream() {
    if (!stream) return;
    const Unlocked unlocked;
    stream.reset();
  }

  std::unique_ptr<Stream> stream;
};

HeldStream open_stream(const Location& location, std::optional<Shape> frame_shape,
                       const std::optional<std::string>& code, Shape inner_shape,
                       const Layout& layout, DimensionNames dims, std::string attributes,
                       std::optional<Pyramid> pyramid, bool append, bool overwrite,
                       const Run& run) {
  const StreamSpec spec = {std::move(frame_shape),
                           code ? std::optional(DataType::parse(*code)) : std::nullopt,
                           std::move(inner_shape),
                           layout,
                           std::move(dims),
                           std::move(attributes),
                           std::move(pyramid),
                           append,
                           overwrite};
  return HeldStream(
      without_gil(run, [&](const RunOptions& options) { return Stream(location, spec, options); }));
}

std::int64_t append_frames(const HeldStream& held, nb::handle values, std::string_view code,
                           bool swapped, double timeout, const Run& run) {
  const Buffer buffer(values, code, Buffer::Access::read);
  View view = buffer.view();
  view.swapped = swapped;
  return without_gil(run, [&](const RunOptions& options) {
    return held.stream->try_append(view, Stream::Seconds(timeout), options);
  });
}

nb::dict stream_stats(const HeldStream& held) {
  const StreamStats stats = held.stream->stats();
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
void call_stream(const HeldStream& held, const Run& run) {
  Session::run(run, [&](const RunOptions& options) { (*held.stream.*kMethod)(options); });
}

}  // namespace

void bind_stream(nb::module_& module) {
  using Held = const HeldStream&;
  nb::class_<HeldStream>(module, "Stream")
      .def_static("open", &open_stream, nb::arg("location"), nb::arg("frame_shape").none(),
                  nb::arg("code").none(), nb::arg("inner_shape"), nb::arg("layout"),
                  nb::arg("dims"), nb::arg("attributes"), nb::arg("pyramid").none(),
                  nb::arg("append"), nb::arg("overwrite"), nb::arg("run"))
      .def_prop_ro("frame_shape", [](Held held) { return to_tuple(held.stream->frame_shape()); })
      .def_prop_ro("inner_shape", [](Held held) { return to_tuple(held.stream->inner_shape()); })
      .def_prop_ro("code", [](Held held) { return held.stream->type().code(); })
      .def_prop_ro("frames", [](Held held) { return held.stream->frames(); })
      .def_prop_ro("safe_frames", [](Held held) { return held.stream->safe_frames(); })
      .def_prop_ro("closed", [](Held held) { return held.stream->closed(); })
      .def("stats", &stream_stats)
      .def("append", &append_frames)
      .def("flush", &call_stream<&Stream::flush>)
      .def("close", &call_stream<&Stream::close>);
}

}  // namespace headrace::python
