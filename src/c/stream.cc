// The functions of an hr_stream.
#include "headrace/stream.h"

#include <cmath>
#include <utility>

#include "base/strings.h"
#include "c/arguments.h"
#include "c/context.h"
#include "c/options.h"
#include "headrace/detail/url.h"
#include "headrace/text.h"

using namespace headrace;
using namespace headrace::c;

struct hr_stream {
  Stream stream;
  const std::string name;         // For messages.
  const Stream::Seconds timeout;  // For an append that gives none.
  const std::uint64_t frame_size = dense_size(stream.frame_shape(), stream.type());
};

namespace {

Stream::Seconds to_seconds(const Json& value) {
  if (!value.is_number() || value.get<double>() < 0) refuse_value(value, "zero or more seconds");
  return Stream::Seconds(value.get<double>());
}

std::map<std::string, double> to_stage(const Json& value) {
  constexpr std::string_view kExpected = R"(coordinates such as {"x": 100, "y": 0})";
  if (!value.is_object()) refuse_value(value, kExpected);
  std::map<std::string, double> stage;
  for (const auto& item : value.items()) {
    if (item.value().is_null()) continue;
    if (!item.value().is_number()) refuse_value(value, kExpected);
    stage[lowercase(item.key())] = item.value().get<double>();
  }
  return stage;
}

std::vector<Position> to_positions(const Json& value) {
  if (value.empty()) refuse_value(value, "at least one name");
  std::vector<Position> positions;
  if (value.is_object()) {
    for (const auto& item : value.items())
      positions.push_back({item.key(), to_stage(item.value())});
  } else {
    for (const std::string& name : to_texts(value)) positions.push_back({name});
  }
  return positions;
}

// As AppendOptions::metadata.
std::vector<std::string> to_frame_metadata(const Json& value, std::size_t frames) {
  if (!value.is_array()) return std::vector(frames, to_object_text(value));
  if (value.size() != frames) {
    fail(ErrorKind::invalid_argument, "has {} for {}", counted(value.size(), "item"),
         counted(frames, "frame"));
  }
  std::vector<std::string> texts;
  for (const Json& entry : value) texts.push_back(entry.is_null() ? "" : to_object_text(entry));
  return texts;
}

StreamSpec read_stream_spec(Options& given) {
  StreamSpec spec = {.layout = read_layout(given, /*has_source=*/false)};
  given.read("inner_shape", spec.inner_shape, to_shape);
  given.read("dims", spec.dims, to_dims);
  given.read("attrs", spec.attributes, to_object_text);
  given.read("positions", spec.positions, to_positions);
  given.read("channels", spec.channels, to_texts);
  spec.pyramid = read_pyramid(
      given, spec.describes_image() ? std::optional(Pyramid{.levels = 1}) : std::nullopt);
  given.read("append", spec.append, to_bool);
  given.read("overwrite", spec.overwrite, to_bool);
  return spec;
}

// The caller's buffer as a stack of frames.
View stack_of(const hr_stream& handle, const void* frames, std::uint64_t size) {
  const Stream& stream = handle.stream;
  if (size % handle.frame_size != 0 || size > INT64_MAX) {
    fail(ErrorKind::invalid_argument, "{}: takes whole frames of {} {}, which have {}, not {}",
         handle.name, format_shape(stream.frame_shape()), stream.type().name(),
         counted(handle.frame_size, "byte"), size);
  }
  if (size > 0) not_null(frames, "frames");
  View stack = {frames, stream.type(), stream.frame_shape()};
  stack.shape.insert(stack.shape.begin(), static_cast<std::int64_t>(size / handle.frame_size));
  return stack;
}

// Calls the callback that returns borrowed frames to the caller, when it is destroyed.
class ScopedRelease {
 public:
  ScopedRelease(hr_release_callback release, void* user) : release_(release), user_(user) {}
  ScopedRelease(ScopedRelease&& other) noexcept
      : release_(std::exchange(other.release_, nullptr)), user_(other.user_) {}
  ~ScopedRelease() {
    if (release_ != nullptr) release_(user_);
  }

 private:
  hr_release_callback release_;
  void* user_;
};

// `owner` is as in AppendOptions.
void append_frames(hr_context& context, hr_stream* stream, const void* frames, std::uint64_t size,
                   const char* options, std::int64_t* taken, std::shared_ptr<const void> owner) {
  const View stack = stack_of(*not_null(stream, "stream"), frames, size);
  const std::int64_t given_frames = stack.shape[0];
  AppendOptions append = {.owner = std::move(owner), .timeout = stream->timeout};
  Options given(options);
  given.read("metadata", append.metadata,
             [&](const Json& value) { return to_frame_metadata(value, given_frames); });
  given.read("timeout", append.timeout, to_seconds);
  given.refuse_unknown();
  const std::int64_t count = stream->stream.append_with(stack, append, context.watched({}));
  if (taken != nullptr) *taken = count;
  if (count == given_frames) return;
  throw Timeout(fmt::format(
      "{}: had no room after {:g} s, and took {} of {} frames. Append the rest again; more memory "
      "or a faster codec would help.",
      stream->name, append.timeout->count(), count, given_frames));
}

std::string describe_stream(const Stream& stream) {
  Json description;
  description["frame_shape"] = stream.frame_shape();
  description["inner_shape"] = stream.inner_shape();
  description["dtype"] = stream.type().name();
  description["stats"] = parse_json(to_json(stream.stats()));
  return dump_json(description);
}

}  // namespace

hr_status hr_stream_open(hr_context* context, const char* location, const char* dtype,
                         int32_t frame_rank, const int64_t* frame_shape, const char* options,
                         hr_stream** stream) {
  if (stream != nullptr) *stream = nullptr;
  return run_call(context, [&] {
    not_null(stream, "stream");
    Location where = location_argument(location, "location");
    Options given(options);
    StreamSpec spec = read_stream_spec(given);
    Stream::Seconds timeout(INFINITY);
    given.read("timeout", timeout, to_seconds);
    given.read("storage_options", where.options, to_storage_options);
    RunOptions run = read_limits(given);
    given.read("trace", run.trace, to_path);
    given.refuse_unknown();
    if (dtype != nullptr || !spec.append) spec.type = dtype_argument(dtype);
    if (frame_shape != nullptr || !spec.append)
      spec.frame_shape = shape_argument(frame_rank, frame_shape, "frame_shape");
    *stream =
        new hr_stream{Stream(where, spec, context->watched(run)), redact_url(where.url), timeout};
  });
}

void hr_stream_free(hr_stream* stream) {
  // The destructor would not finish a close that was interrupted.
  try {
    if (stream != nullptr) stream->stream.close();
  } catch (...) {  // NOLINT(bugprone-empty-catch): to see errors, call hr_stream_close().
  }
  delete stream;
}

hr_status hr_stream_append(hr_context* context, hr_stream* stream, const void* frames,
                           uint64_t size, const char* options, int64_t* taken) {
  if (taken != nullptr) *taken = 0;
  return run_call(context,
                  [&] { append_frames(*context, stream, frames, size, options, taken, nullptr); });
}

hr_status hr_stream_append_borrowed(hr_context* context, hr_stream* stream, const void* frames,
                                    uint64_t size, const char* options, int64_t* taken,
                                    hr_release_callback release, void* user) {
  if (taken != nullptr) *taken = 0;
  // Made outside the call, so that the frames are released even if that never starts.
  ScopedRelease scoped(release, user);
  return run_call(context, [&] {
    append_frames(*context, stream, frames, size, options, taken,
                  std::make_shared<ScopedRelease>(std::move(scoped)));
  });
}

hr_status hr_stream_skip(hr_context* context, hr_stream* stream, int64_t count) {
  return run_call(context,
                  [&] { not_null(stream, "stream")->stream.skip(count, context->watched({})); });
}

hr_status hr_stream_flush(hr_context* context, hr_stream* stream) {
  return run_call(context, [&] { not_null(stream, "stream")->stream.flush(context->watched({})); });
}

hr_status hr_stream_close(hr_context* context, hr_stream* stream) {
  return run_call(context, [&] {
    not_null(stream, "stream")->stream.close(context->watched({}));
    context->result = describe_stream(stream->stream);
  });
}

hr_status hr_stream_describe(hr_context* context, const hr_stream* stream) {
  return run_call(context,
                  [&] { context->result = describe_stream(not_null(stream, "stream")->stream); });
}

int64_t hr_stream_frame_size(const hr_stream* stream) {
  return stream != nullptr ? static_cast<int64_t>(stream->frame_size) : -1;
}

int64_t hr_stream_frames(const hr_stream* stream) {
  return stream != nullptr ? stream->stream.frames() : -1;
}

int64_t hr_stream_safe_frames(const hr_stream* stream) {
  return stream != nullptr ? stream->stream.safe_frames() : -1;
}

hr_status hr_frame_metadata(hr_context* context, const char* location, const char* options) {
  return run_call(context, [&] {
    Location where = location_argument(location, "location");
    Options given(options);
    given.read("storage_options", where.options, to_storage_options);
    const RunOptions limits = read_limits(given);
    given.refuse_unknown();
    std::string& list = context->result = "[";
    for (const auto& entry : frame_metadata(where, context->watched(limits))) {
      if (list.size() > 1) list += ',';
      list += entry.value_or("null");
    }
    list += ']';
  });
}
