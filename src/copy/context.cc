#include "copy/context.h"

#include "copy/archive.h"
#include "copy/job.h"
#include "copy/side_file.h"
#include "node/archive_sink.h"
#include "node/array_state.h"
#include "node/overlap.h"
#include "node/parent_group.h"
#include "plan/concurrency.h"
#include "store/file_store.h"

namespace headrace::copying {
namespace {

// An allowance for an array's last metadata document, which publish() holds in memory until all the
// others are stored.
constexpr std::uint64_t kDeferredDocumentMemory = kKiB;

// Returns a local folder on the destination's disk, or "" if it has none.
std::string folder_for_scratch(const CopySpec& spec, const std::shared_ptr<Store>& store,
                               const CopyOptions& options) {
  if (!options.at || !spec.is_single_array()) return local_folder_near({store});
  return local_folder_near({store, *spec.arrays.front().metadata});
}

void check_names_fit(const CopySpec& spec, const std::string& folder) {
  std::vector<std::string_view> keys;
  keys.reserve(spec.arrays.size() + spec.files.size() + spec.documents.size());
  for (const NewArray& array : spec.arrays) keys.emplace_back(array.path);
  for (const SideFile& file : spec.files) keys.emplace_back(file.key);
  for (const NewDocument& document : spec.documents) keys.emplace_back(document.key);
  check_file_keys(folder, keys);
}

std::uint64_t object_copies(const CopySpec& spec, Store& store) {
  const int copies = store.traits().transfer_copies;
  if (copies == 0) return 0;
  std::uint64_t largest = 0;
  for (const SideFile& file : spec.files) largest = std::max(largest, copies * file.size);
  for (const NewArray& array : spec.arrays) {
    const double own = copies_of_object(ArrayRegion(store, *array.metadata).desc());
    largest = std::max(largest, static_cast<std::uint64_t>(std::min(own, 0x1p60)));
  }
  return largest;
}

}  // namespace

Context::Context(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
                 const CopyOptions& options, WriterCount writers, Call& call)
    : spec_(spec),
      location_(destination),
      destination_(std::move(store)),
      store_(makes_archive(destination, options) ? archive_staging(destination, call)
                                                 : destination_),
      options_(options),
      is_one_task_(spec.is_single_array() && spec.files.empty() && writers == WriterCount::one),
      jobs_(call, "copy", folder_for_scratch(spec, store_, options)) {
  if (spec.source_store) {
    require_no_overlap(*spec.source_store, *destination_, options.overwrite);
    if (store_ != destination_) require_no_overlap(*spec.source_store, *store_, false);
  }
  if (const auto folder = store_->folder()) check_names_fit(spec, *folder);
  sink_ = make_sink();
  if (writers == WriterCount::many) sink_->require_parts_allowed();
}

std::unique_ptr<Sink> Context::make_sink() {
  if (store_ != destination_) return make_archive_sink(spec_, location_, *store_, call());
  const Sink::Use use = options_.at ? Sink::Use::update : Sink::Use::create;
  if (!spec_.is_single_array()) return chunked_sink(*store_, use, call());
  const RunnableTask whole(*this, whole_array_task(spec_, 0));
  return choose_sink(location_, whole.target().region, whole.source_fill(), use, call());
}

void Context::reserve(const TaskList& list) {
  if (is_one_task_) return;
  // A part also holds the tasks for later pyramid levels, in case it is the last to end.
  const std::uint64_t per_array = kDeferredDocumentMemory + (options_.part ? 2 * sizeof(Task) : 0);
  std::size_t buffer = 0;
  for (const std::size_t file : list.files) {
    buffer = std::max(buffer, side_file_buffer(spec_, spec_.files[file]));
  }
  jobs_.share_among({.held = spec_.memory + list.tasks.size() * sizeof(Task),
                     .held_later = buffer + Job::memory(list) + spec_.arrays.size() * per_array,
                     .remote_source = spec_.source_store && spec_.source_store->remote(),
                     .remote_target = store_->remote(),
                     .shares_committer = shares_committer(),
                     .object_copies = shares_committer() ? object_copies(spec_, *store_) : 0});
}

void Context::mark_n5_container() const {
  const std::vector<NewArray>& arrays = spec_.arrays;
  if (options_.at || store_ != destination_) return;
  if (!arrays.empty() && arrays.front().metadata->format == Format::n5) {
    mark_n5_root(location_, jobs_.limits().sync(), call());
  }
}

}  // namespace headrace::copying
