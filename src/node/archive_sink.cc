#include "node/archive_sink.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/os/os.h"
#include "format/member.h"
#include "format/node.h"
#include "format/open_file.h"
#include "format/zip/records.h"
#include "format/zip/writer.h"
#include "runtime/buffer.h"
#include "runtime/memory_costs.h"
#include "runtime/progress_meter.h"
#include "runtime/scratch.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// Files are packed in pieces of this size. The jobs have ended by then, and the least of them took
// more memory than this.
constexpr std::size_t kPackingBufferSize = 512 * kKiB;
// How much of an archive is verified between evictions from the page cache. Each one also discards
// what the system has read ahead.
constexpr std::uint64_t kEvictionStep = 64 * kMiB;
// In the staging folder, all keys that start with this are the job's own and are not packed.
constexpr std::string_view kJobKeyPrefix = ".headrace-create";
// This document names the job and the size of its archive. It exists from just before the commit
// until the cleanup is done, so that a job which is killed in between can run again.
constexpr const char* kPackedMarkerKey = ".headrace-create.packed";

// Visits the entries without holding the central directory in memory.
void for_each_entry(const PinnedFile& archive, FunctionRef<void(const zip::Record&)> visit,
                    Call& call) {
  std::vector<std::byte> tail(std::min<std::uint64_t>(archive.size(), zip::kTailSize));
  archive.object(call)->read(archive.size() - tail.size(), tail, call);
  zip::for_each_record(archive, zip::find_end_record(archive, tail, call), tail, visit, call);
}

bool is_archive_of_node(const PinnedFile& file, Call& call) {
  if (detect_file_kind(file, call) != FileKind::zip) return false;
  bool found = false;
  const auto note = [&](const zip::Record& entry) {
    found |= entry.name.find('/') == std::string::npos && is_node_key(entry.name);
  };
  for_each_entry(file, note, call);
  return found;
}

// Reads all of an archive that a zip::Writer wrote, and throws ErrorKind::damaged for a wrong CRC.
// With `evicts`, what it has read leaves the page cache.
void check_entries(const PinnedFile& archive, bool evicts, Call& call) {
  const std::shared_ptr<const Object> whole = archive.object(call);
  std::vector<std::byte> buffer(kPackingBufferSize);
  ByteRange held;  // The entries are in order, so one request serves many small ones.
  const auto check = [&](const zip::Record& entry) {
    const std::uint64_t start = entry.info.offset + entry.info.likely_header_size;
    const std::uint64_t end = start + entry.info.stored_size;
    std::uint32_t crc = 0;
    for (std::uint64_t at = start; at < end; at = held.end()) {
      if (at < held.offset || at >= held.end()) {
        call.check();
        if (evicts && at / kEvictionStep != held.offset / kEvictionStep) whole->drop_cached();
        held = {at, std::min<std::uint64_t>(buffer.size(), archive.size() - at)};
        whole->read(at, MutableBytes(buffer).first(held.size), call);
      }
      crc = crc32(Bytes(buffer).subspan(at - held.offset, std::min(end, held.end()) - at), crc);
    }
    if (crc == entry.info.crc) return;
    fail(ErrorKind::damaged, "{}/{}: differs from what was written", archive.name(), entry.name);
  };
  for_each_entry(archive, check, call);
  if (evicts) whole->drop_cached();
}

// The folder or prefix that holds the archive, and its key there. A local link is followed.
Parent place_of_archive(const Location& location) {
  const std::shared_ptr<Store> store = open_store(location);
  const auto place = parent_of(store->folder() ? Location(store->identity()) : location);
  if (!place) {
    fail(ErrorKind::invalid_argument, "{}: cannot be a file. Add a name to it.", store->name());
  }
  return *place;
}

class ArchiveSink final : public Sink {
 public:
  ArchiveSink(const Parent& place, Store& staging, std::uint64_t values_size, std::string comment,
              Call& call)
      : Sink(call),
        store_(open_store(place.location)),
        key_(place.name),
        staging_(staging),
        values_size_(values_size),
        comment_(std::move(comment)) {}

  ~ArchiveSink() override {
    destination_.reset();
    try {
      if (begun_) os::remove_folder(staging_.name());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an empty folder harms no reader.
    }
  }

  WriteTarget target(const ArrayRegion& region) override {
    return {.region = region, .fresh = true};
  }

  Needs needs() const override {
    if (!store_->remote()) return {};
    // The staged files and the upload's spool, if nothing compresses.
    return {.memory = kTransportMemory, .scratch = 2 * values_size_};
  }

  void require_parts_allowed() const override {
    fail(ErrorKind::unsupported,
         "{}: an archive cannot be written in parts. Write the parts to a name that ends in .zarr, "
         "and then copy that to the archive.",
         name());
  }

  void prepare(WriteIntent intent) override {
    job_ = intent.job.job;
    overwrite_ = intent.overwrite;
    must_replace();  // Throws now if what is at the destination may not be replaced.
    // Whatever another job has left in the staging folder is worthless, so it may be erased.
    intent.overwrite = true;
    intent.owns_folder = true;
    intent.preserved_folder = kPackedMarkerKey;
    keep_journal_in(staging_, std::move(intent));
  }

  void begin(bool sync) override {
    // This aborts any upload that a killed copy has left. It also fails now, and not after the
    // whole copy, if the store cannot be written.
    if (store_->remote()) {
      store_->erase_folder(draft_folder(), [](std::string_view /*key*/) { return true; }, call_);
    }
    sync_ = sync;
    begun_ = true;
    Sink::begin(sync);
  }

  void complete(const FinalSteps& steps) override {
    if (steps.verify) steps.verify(nullptr);
    steps.publish(*journal());
    Buffer::release_idle();
    const std::string folder = draft_folder();
    const std::unique_ptr<Draft> draft =
        store_->draft(key_, {.staging = folder, .durable = sync_, .uncontended = true}, call_);
    const std::uint64_t size = pack(*draft);
    commit(*draft, size);
    if (steps.verify) verify();

    staging_.erase_folder(
        "", [](std::string_view key) { return !key.starts_with(kJobKeyPrefix); }, call_);
    remove_journal();
    os::remove_file(staging_.name(kPackedMarkerKey));
  }

 private:
  std::string name() const { return store_->name(key_); }

  // The key in store_ of the folder for the draft. A local one is the journal's own.
  std::string draft_folder() const {
    if (!store_->folder()) return JournalName::for_job(identity_of(key_)).staging;
    const std::string path = staging_.name();
    return join_path(path.substr(path.rfind('/') + 1), JournalName::for_new_array().staging);
  }

  std::string marker_text(std::uint64_t size) const { return fmt::format("{} {}", job_, size); }

  [[noreturn]] void refuse_other_content() const {
    fail(ErrorKind::already_exists,
         "{}: already exists and is not an archive of an array or a group, so it is left alone. "
         "Choose another name, or remove it yourself.",
         name());
  }

  // Returns whether there is an archive to replace. Throws if anything else is in the way.
  bool must_replace() const {
    if (store_->folder()) {
      const auto found = os::status(name());
      if (found && found->type != os::FileType::regular) refuse_other_content();
    } else {
      const auto refuse = [&](const Entry& /*entry*/) -> bool { refuse_other_content(); };
      static_cast<void>(store_->list({.prefix = key_ + '/', .recursive = false}, refuse, call_));
    }
    std::optional<PinnedFile> file;
    try {
      file = PinnedFile::open(store_, key_, call_);
      if (file && !is_archive_of_node(*file, call_)) refuse_other_content();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::damaged) refuse_other_content();
      // A bucket may answer "denied" for a missing key. The commit then replaces nothing.
      if (file || error.kind() != ErrorKind::permission || !store_->remote()) throw;
    }
    if (!file) return false;
    if (overwrite_ ||
        read_document(staging_, kPackedMarkerKey, call_).text == marker_text(file->size())) {
      return true;
    }
    fail(ErrorKind::already_exists, "{}: an archive already exists here. Use {} to replace it.",
         name(), overwrite_option(call_));
  }

  void for_each_staged(FunctionRef<void(const Entry&)> visit, bool details) const {
    const auto visit_result = [&](const Entry& entry) {
      if (!entry.key.starts_with(kJobKeyPrefix)) visit(entry);
      return true;
    };
    static_cast<void>(staging_.list({.details = details}, visit_result, call_));
  }

  // Writes the staged files to the draft, and returns its size. Only the metadata's keys are held
  // in memory, and the copy has reserved more than that for each array.
  std::uint64_t pack(Draft& draft) {
    std::vector<std::string> metadata;
    std::uint64_t entries_size = 0;
    std::uint64_t directory_size = 0;
    const auto measure = [&](const Entry& entry) {
      entries_size += zip::Writer::entry_size(entry.key, entry.size);
      directory_size += zip::Writer::record_size(entry.key);
      if (is_node_key(entry.key)) metadata.emplace_back(entry.key);
    };
    for_each_staged(measure, /*details=*/true);
    std::ranges::sort(metadata, {}, [](std::string_view key) {
      return std::pair(std::ranges::count(key, '/'), key);
    });

    // Some file systems report no free space at all because they do not know it.
    const std::uint64_t free = os::file_system(staging_.name()).free_bytes;
    const bool removes_files = free > 0 && free < (entries_size + directory_size) / 8 * 9;
    if (removes_files) {
      journal()->forget_progress();
      journal()->save(call_);
    }

    zip::Writer writer(draft, entries_size);
    std::vector<std::byte> buffer(kPackingBufferSize);
    ProgressMeter progress(call_, "packing", values_size_);
    const double values_per_byte =
        static_cast<double>(values_size_) / static_cast<double>(entries_size);
    const auto add = [&](std::string_view key) {
      const std::string path = staging_.name(key);
      std::optional<os::File> file = os::File::open(path);
      if (!file) fail_staging_changed();
      writer.begin_entry(key);
      for (std::uint64_t offset = 0, size = buffer.size(); size == buffer.size(); offset += size) {
        call_.check();
        size = file->read(offset, buffer);
        writer.append(Bytes(buffer).first(size));
        progress.advance(static_cast<std::uint64_t>(static_cast<double>(size) * values_per_byte));
        progress.report_if_due([] { return kPackingBufferSize; });
      }
      writer.end_entry(key);
      if (sync_) file->drop_cached({});
      file.reset();
      if (removes_files) os::remove_file(path);
    };
    std::ranges::for_each(metadata, add);
    const auto add_other = [&](const Entry& entry) {
      if (!is_node_key(entry.key)) add(entry.key);
    };
    for_each_staged(add_other, /*details=*/false);
    if (!writer.is_full()) fail_staging_changed();
    progress.report_end(kPackingBufferSize);
    return writer.finish(comment_);
  }

  [[noreturn]] void fail_staging_changed() const {
    fail(ErrorKind::changed, "{}: changed while it was being packed. Run the copy again.",
         staging_.name());
  }

  void commit(Draft& draft, std::uint64_t size) {
    draft.seal();
    if (sync_) store_->sync_drafts(std::array{&draft});
    // The copy may have taken hours, so the destination is examined again.
    const Expect expect = must_replace() ? Expect::anything() : Expect::same_as(nullptr);
    static_cast<void>(write_document(staging_, kPackedMarkerKey, marker_text(size),
                                     Expect::anything(), {.staging = journal()->staging()}, call_));
    if (!draft.commit(expect, call_)) {
      os::remove_file(staging_.name(kPackedMarkerKey));
      fail(ErrorKind::already_exists, "{}: someone else has just created a file here", name());
    }
    if (sync_) store_->sync_keys({&key_, 1});
  }

  // The staged values have been compared with the source, so it remains to check the packing. A
  // draft cannot be read, so that follows the commit, and a damaged archive is erased again.
  void verify() {
    const auto archive = PinnedFile::open(store_, key_, call_);
    if (!archive) fail(ErrorKind::changed, "{}: was removed before it could be verified", name());
    try {
      check_entries(*archive, /*evicts=*/sync_, call_);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::damaged) store_->erase_keys({key_}, call_);
      throw;
    }
  }

  const std::shared_ptr<Store> store_;  // The archive's parent.
  const std::string key_;
  Store& staging_;
  const std::uint64_t values_size_;
  const std::string comment_;
  std::string job_;
  bool overwrite_ = false;
  bool sync_ = false;
  bool begun_ = false;
};

}  // namespace

std::shared_ptr<Store> archive_staging(const Location& location, const Call& call) {
  const std::shared_ptr<Store> archive = open_store(location);
  std::optional<std::string> path = archive->folder();
  if (!path) {
    // The name must be the same in every run, and differ between users who share the folder.
    path = fmt::format("{}/archive-{}", scratch_folder(call),
                       identity_of(os::home_folder() + archive->identity()));
  }
  std::shared_ptr<Store> staging = staging_beside(*path);
  // A job erases what it finds in its staging folder.
  if (staging->identity() != staging->name()) {
    fail(ErrorKind::already_exists, "{}: is a link, but must be a folder. Remove it.",
         staging->name());
  }
  return staging;
}

std::unique_ptr<Sink> archive_sink(const Location& location, Store& staging,
                                   std::uint64_t values_size, std::string comment, Call& call) {
  return std::make_unique<ArchiveSink>(place_of_archive(location), staging, values_size,
                                       std::move(comment), call);
}

}  // namespace headrace
