#include "stream/checkpoint.h"

#include <nlohmann/json.hpp>

#include "base/os/os.h"
#include "format/document.h"
#include "format/node.h"

namespace headrace::streaming {
namespace {

constexpr int kStreamRecordVersion = 1;
// How long a check of the owner is relied on. A longer time saves reads of the record, but lets a
// stream go on writing for longer after it has been taken over.
constexpr std::chrono::seconds kOwnerCheckLifetime(1);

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
    rethrow_with_name(store.name(kStreamRecordKey), error);
  }
}

}  // namespace

std::optional<StreamRecord> read_stream_record(Store& store, Call& call) {
  const Document document = read_unless_removed(store, kStreamRecordKey, call);
  // With sync off, a power cut can leave it empty.
  if (!document || document.text.empty()) return std::nullopt;
  return parse_stream_record(store, document.text);
}

bool write_stream_record(Store& store, const StreamRecord& record, const Expect& expect, bool sync,
                         Call& call) {
  const Json json = {{"headrace_stream", kStreamRecordVersion},
                     {"owner", record.owner},
                     {"frame_axes", record.frame_axes},
                     {"frames", record.frames},
                     {"moved_index", record.moved_index}};
  return write_document(store, kStreamRecordKey, dump_json(json) + "\n", expect, {.durable = sync},
                        call);
}

std::int64_t count_safe_frames(const FrameLayout& layout, const Dims& stored_shape,
                               const std::optional<StreamRecord>& record) {
  const std::optional<int> axis = layout.order.growing_axis;
  if (!axis) return std::min(record ? record->frames : INT64_MAX, layout.max_frames());
  const std::int64_t steps = std::min(stored_shape[*axis], layout.grid().shape[0]);
  const bool record_is_current = record && record->frames / layout.frames_per_step == steps;
  return record_is_current ? record->frames : steps * layout.frames_per_step;
}

Checkpoint::Checkpoint(const FrameLayout& layout, StreamRecord record,
                       std::optional<std::int64_t> stored_steps, FrameMetadataLog* frame_metadata,
                       bool sync, Call& call)
    : layout_(layout),
      frame_metadata_(frame_metadata),
      sync_(sync),
      record_(std::move(record)),
      stored_steps_(stored_steps) {
  record_.owner = fmt::format("{:016x}", os::random_number());
  save(Expect::anything(), call);
}

void Checkpoint::fail_taken_over() const {
  fail(ErrorKind::changed, "{}: another stream has taken the array over, or it has been removed",
       layout_.store->name());
}

void Checkpoint::save(const Expect& expect, Call& call) {
  if (!write_stream_record(*layout_.store, record_, expect, sync_, call)) fail_taken_over();
}

std::unique_ptr<Object> Checkpoint::open_own_record(Call& call) const {
  Document stored = read_document(*layout_.store, kStreamRecordKey, call);
  if (!stored || parse_stream_record(*layout_.store, stored.text).owner != record_.owner)
    fail_taken_over();
  owner_check_expiry_ = Clock::now() + kOwnerCheckLifetime;
  return std::move(stored.object);
}

void Checkpoint::check_owner(Call& call) const { static_cast<void>(open_own_record(call)); }

void Checkpoint::check_owner_cached(Call& call) const {
  const auto still_valid = [&] { return Clock::now() < owner_check_expiry_.load(); };
  if (still_valid()) return;
  const std::scoped_lock lock(owner_check_mutex_);
  if (!still_valid()) check_owner(call);
}

void Checkpoint::store_safe_frames(std::int64_t frames, bool include_partial_step, Call& call) {
  const std::int64_t frames_per_step = layout_.frames_per_step;
  const std::int64_t steps =
      include_partial_step ? ceil_div(frames, frames_per_step) : frames / frames_per_step;
  if (steps == stored_steps_ && frames == record_.frames) return;
  const std::unique_ptr<Object> own_record = open_own_record(call);
  if (frame_metadata_ != nullptr) frame_metadata_->store(call);
  const std::optional<int> axis = layout_.order.growing_axis;
  if (axis && steps != stored_steps_) {
    Shape shape = layout_.stored.grid.shape.to_shape();
    shape[*axis] = steps;
    layout_.arrays.for_each(call, [&](std::size_t array) {
      update_stored_shape(layout_.arrays[array], layout_.stored, shape, sync_, call);
    });
  }
  stored_steps_ = steps;
  const std::int64_t previous_frames = std::exchange(record_.frames, frames);
  if (!axis || frames % frames_per_step != 0 || previous_frames % frames_per_step != 0)
    save(Expect::same_as(own_record.get()), call);
}

void Checkpoint::remove(Call& call) {
  const bool keeps_record = !layout_.order.growing_axis && record_.frames < layout_.max_frames();
  if (!keeps_record) remove_document(*layout_.store, kStreamRecordKey, call);
  const auto should_erase = [&](std::string_view key) {
    return !keeps_record || key != kStreamRecordKey;
  };
  layout_.store->erase_folder(kStreamStaging, should_erase, call);
}

}  // namespace headrace::streaming
