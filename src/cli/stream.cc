// headrace stream
#include "headrace/stream.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/os/os.h"
#include "base/strings.h"
#include "cli/command.h"
#include "headrace/error.h"
#include "headrace/text.h"

namespace headrace::cli {
namespace {

// The capacity of a pipe, so that one read can drain it.
constexpr std::size_t kPipeCapacity = 1 * kMiB;

// Takes a name, followed by stage coordinates such as ":x=100:y=-20".
Position parse_position(std::string_view text) {
  Position position;
  for (auto colon = text.rfind(':'); colon != text.npos; colon = text.rfind(':')) {
    const std::vector<std::string_view> sides = split(text.substr(colon + 1), '=');
    if (sides.size() != 2) break;
    const std::optional<double> coordinate = parse_number(trim(sides[1]));
    if (!coordinate) usage_error(fmt::format("'{:.40}' is not a number", sides[1]));
    position.stage[lowercase(trim(sides[0]))] = *coordinate;
    text = text.substr(0, colon);
  }
  position.name = text;
  return position;
}

// Moves whole frames from stdin to a stream.
class FrameFeeder {
 public:
  FrameFeeder(Stream& stream, std::int64_t flush_every, const RunOptions& run)
      : stream_(stream), flush_every_(flush_every), run_(run), frame_size_(stream.type().size) {
    for (const std::int64_t extent : stream.frame_shape()) frame_size_ *= extent;
    buffer_.resize(std::max(frame_size_, kPipeCapacity));
  }

  // Reads until the input ends. After an interrupt, it reads only what the pipe already holds.
  void run() {
    std::size_t since_interrupt = 0;
    while (since_interrupt < kPipeCapacity) {
      const bool interrupted = os::interrupt_caught();
      const auto count = os::read_input(MutableBytes(buffer_).subspan(buffered_));
      if (!count || (interrupted && *count == 0)) return;
      if (interrupted) since_interrupt += *count;
      buffered_ += *count;
      append_complete_frames();
    }
  }

  std::size_t frame_size() const { return frame_size_; }
  // The number of bytes read of an incomplete frame.
  std::size_t partial_frame_bytes() const { return buffered_; }

 private:
  // Appends the complete frames in the buffer, and moves the remainder to its start.
  void append_complete_frames() {
    std::size_t used = 0;
    while (buffered_ - used >= frame_size_) {
      auto count = static_cast<std::int64_t>((buffered_ - used) / frame_size_);
      if (flush_every_ > 0) count = std::min(count, flush_every_ - stream_.frames() % flush_every_);
      View frames = {buffer_.data() + used, stream_.type(), stream_.frame_shape()};
      frames.shape.insert(frames.shape.begin(), count);
      stream_.append(frames, run_);
      used += count * frame_size_;
      if (flush_every_ > 0 && stream_.frames() % flush_every_ == 0) stream_.flush(run_);
    }
    if (used > 0) std::memmove(buffer_.data(), buffer_.data() + used, buffered_ - used);
    buffered_ -= used;
  }

  Stream& stream_;
  const std::int64_t flush_every_;
  const RunOptions& run_;
  std::size_t frame_size_;
  std::vector<std::byte> buffer_;
  std::size_t buffered_ = 0;
};

class StreamCommand final : public Command {
 public:
  Help help() const override {
    return {"stream", "Save raw frames from stdin as they arrive.", R"(Examples:
  camera | headrace stream cam.n5/s0 --frame 2048,2048 --dtype uint16 --chunks 32,256,256 --codec none
  camera | headrace stream cam.ome.zarr --frame 2048,2048 --dtype uint16 --inner 2,300 --dims t,c,z,y,x --pyramid auto
  camera | headrace stream plate.ome.zarr --frame 2048,2048 --dtype uint16 --inner 2,2 --dims t,p,c,y,x --positions A/1,A/2 --channels DAPI,GFP
  camera | headrace stream cam.n5/s0 --append

Ctrl-C saves the frames that have arrived; a second Ctrl-C exits without saving them.)"};
  }

  void declare(Flags& flags) override {
    flags.location("DST", "The array to write: a path or a URL.", destination_);
    flags.value("--frame", "SHAPE", "The shape of one frame, in C order: 2048,2048",
                [this](const auto& text) { spec_.frame_shape = parse_shape(nonempty(text)); });
    flags.value("--dtype", "TYPE", "The data type, little-endian: uint16, float32, ...",
                [this](const auto& text) { spec_.type = DataType::parse(nonempty(text)); });
    flags.value("--inner", "SHAPE", "Fixed axes that frames fill in turn, such as c,z: 2,300",
                [this](const auto& text) { spec_.inner_shape = parse_shape(nonempty(text)); });
    flags.value("--dims", "NAMES", "All axes, in the order of acquisition: t,p,c,z,y,x",
                [this](const auto& text) {
                  for (const auto name : split(text, ','))
                    spec_.dims.emplace_back(nonempty(std::string(name)));
                });
    flags.value("--positions", "NAMES", "Wells or names along the axis p: A/1,A/2:x=9000:y=0",
                [this](const auto& text) {
                  for (const std::string& item : parse_list(text))
                    spec_.positions.push_back(parse_position(item));
                });
    flags.value("--channels", "NAMES", "Name the channels, with optional colours: DAPI:0000FF,GFP",
                [this](const auto& text) { spec_.channels = parse_list(text); });
    flags.layout(spec_.layout, /*has_source=*/false);
    flags.pyramid(pyramid_, has_pyramid_);
    flags.value("--flush-every", "N", "Flush to storage after every N frames.",
                [this](const auto& text) { flush_every_ = parse_count(text); });
    flags.flag("--append", "Continue after the last stored frame of DST, in its layout.",
               spec_.append);
    flags.flag("--overwrite", "Replace DST if it is an array or a group.", spec_.overwrite);
    flags.excludes("--append", "--overwrite");
    flags.no_sync();
    flags.job_flags();
    flags.storage_option("--dst-option", "DST", destination_);
  }

  bool run(const Context& context) override {
    if (!spec_.append && (!spec_.frame_shape || !spec_.type))
      usage_error("a new stream needs --frame and --dtype");
    if (os::input_is_terminal()) usage_error("stdin is a terminal. Pipe the raw frames into it.");
    if (has_pyramid_) spec_.pyramid = pyramid_;
    Stream stream(destination_, spec_, context.run);
    // From here on, the first Ctrl-C only ends the input, so that the buffered frames are saved.
    os::survive_first_interrupt();
    RunOptions run = context.run;
    run.interrupted = nullptr;
    FrameFeeder feeder(stream, flush_every_, run);
    feeder.run();
    stream.close(run);

    const StreamStats stats = stream.stats();
    saved_ = fmt::format("{} saved", counted(stream.frames(), "frame"));
    context.stats.write_json(to_json(stats));
    if (os::interrupt_caught()) throw Error(ErrorKind::interrupted, "interrupted");
    if (feeder.partial_frame_bytes() > 0) {
      throw Error(ErrorKind::damaged,
                  fmt::format("stdin: ended after {} of a frame's {} bytes, with {}. Check --frame "
                              "and --dtype.",
                              feeder.partial_frame_bytes(), feeder.frame_size(), saved_));
    }
    context.console.summary(fmt::format(
        "streamed {} in {} ({:.0f}/s, longest stall {}): wrote {} in {}; peak memory {}",
        counted(stats.frames, "frame"), format_time(stats.seconds), stats.frames_per_second,
        format_time(stats.longest_stall), format_size(stats.bytes_written),
        counted(stats.objects_written, "object"), format_size(stats.peak_memory)));
    return true;
  }

  std::string interrupt_message() const override {
    return saved_.empty() ? "interrupted"
                          : fmt::format("interrupted, with {}. Continue with --append.", saved_);
  }

 private:
  Location destination_ = "";
  StreamSpec spec_;
  Pyramid pyramid_;
  bool has_pyramid_ = false;
  std::int64_t flush_every_ = 0;
  std::string saved_;
};

}  // namespace

std::unique_ptr<Command> stream_command() { return std::make_unique<StreamCommand>(); }

}  // namespace headrace::cli
