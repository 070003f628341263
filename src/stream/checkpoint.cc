#include "stream/checkpoint.h"

#include <nlohmann/json.hpp>

#include "base/os/os.h"
#include "format/document.h"
#include "format/node.h"
#include "stream/object_sink.h"

namespace headrace::streaming {
namespace {

constexpr int kStreamRecordVersion = 1;
constexpr std::chrono::seconds kOwnerTrust(1);

StreamRecord parse_stream_record(const Store& store, const std::string& text) {
  try {
    const Json json = parse_json(text);
    const auto number = [&](const char* key) { return as_integer(member(json, key), key); };
    if (number("headrace_stream") != kStreamRecordVersion)
      fail(ErrorKind::unsupported, "was written by a later version of headrace. Use that one.");
    if (number("frame_axes") < 0 || number("frame_axes") >= kMaxRank || number("frames") < 0)
      fail(ErrorKind::damaged, "has a count that is out of range");
    return {.owner = as_string(member(json, "owner"), "owner"),
            .frame_axes = static_cast<int>(number("frame_axes")),
            .frames = number("frames"),
            .moved_index = member(json, "moved_index") == true};
  } catch (const Error& error) {
    fail_about(store.name(kStreamRecordKey), error);
  }
}

}  // namespace

std::optional<StreamRecord> read_stream_record(Store& store, Call& call) {
  const Document document = read_unless_removed(store, kStreamRecordKey, call);
  // With sync off, a power cut can leave it empty.
  if (!document || document.text.empty()) return std::nullopt;
  return parse_stream_record(store, document.text);
}

Checkpoint::Checkpoint(const FrameLayout& frame_layout, StreamRecord record, bool sync, Call& call)
    : frame_layout_(frame_layout), sync_(sync), record_(std::move(record)) {
  record_.owner = fmt::format("{:016x}", os::random_number());
  save(Expect::anything(), call);
}

void Checkpoint::fail_taken() const {
  fail(ErrorKind::changed, "{}: another stream has taken the array over, or it has been removed",
       frame_layout_.store->name());
}

void Checkpoint::save(const Expect& expect, Call& call) {
  const Json json = {{"headrace_stream", kStreamRecordVersion},
                     {"owner", record_.owner},
                     {"frame_axes", record_.frame_axes},
                     {"frames", record_.frames},
                     {"moved_index", record_.moved_index}};
  if (!write_document(*frame_layout_.store, kStreamRecordKey, dump_json(json) + "\n", expect,
                      {.durable = sync_}, call)) {
    fail_taken();
  }
}

std::unique_ptr<Object> Checkpoint::open_own(Call& call) const {
  Document stored = read_document(*frame_layout_.store, kStreamRecordKey, call);
  if (!stored || parse_stream_record(*frame_layout_.store, stored.text).owner != record_.owner)
    fail_taken();
  trusted_until_ = Clock::now() + kOwnerTrust;
  return std::move(stored.object);
}

void Checkpoint::check_owner(Call& call) const { static_cast<void>(open_own(call)); }

void Checkpoint::confirm_owner(Call& call) const {
  const auto trusted = [&] { return Clock::now() < trusted_until_.load(); };
  if (trusted()) return;
  const std::scoped_lock lock(confirming_);
  if (!trusted()) check_owner(call);
}

void Checkpoint::claim_frames(std::int64_t frames, bool to_the_last, Call& call) {
  const std::int64_t in_step = frame_layout_.step_frames;
  const std::int64_t steps = to_the_last ? ceil_div(frames, in_step) : frames / in_step;
  if (steps == steps_ && frames == record_.frames) return;
  const std::unique_ptr<Object> own = open_own(call);
  if (steps != steps_) {
    Shape shape = frame_layout_.grid().shape.to_shape();
    shape[0] = steps;
    store_shape(*frame_layout_.store, frame_layout_.metadata, shape, sync_, call);
    steps_ = steps;
  }
  const std::int64_t before = std::exchange(record_.frames, frames);
  if (frames % in_step != 0 || before % in_step != 0) save(Expect::same_as(own.get()), call);
}

void Checkpoint::remove(Call& call) {
  remove_document(*frame_layout_.store, kStreamRecordKey, call);
  frame_layout_.store->erase_folder(
      kStreamStaging, [](std::string_view /*key*/) { return true; }, call);
}

}  // namespace headrace::streaming
