#include "node/npy_sink.h"

#include "engine/target/band_sink.h"
#include "format/npy/header.h"
#include "format/npy/in_place.h"
#include "format/npy/npy.h"
#include "headrace/text.h"
#include "runtime/memory_costs.h"
#include "store/file_store.h"
#include "store/open_store.h"

namespace headrace {
namespace {

constexpr const char* kValuesKey = "values.partial";

[[noreturn]] void refuse_non_npy(const std::string& name) {
  fail(ErrorKind::already_exists,
       "{}: already exists and is not a .npy file, so it is left alone. Choose another name, or "
       "remove it yourself.",
       name);
}

[[noreturn]] void refuse_race(const std::string& name) {
  fail(ErrorKind::already_exists, "{}: someone else has just created a file here", name);
}

// Returns whether there is a file to replace. Throws if there is one that may not be replaced.
bool must_replace(const std::optional<PinnedFile>& found, bool overwrite, const Call& call) {
  if (!found) return false;
  if (!as_text(found->start()).starts_with(kNpyMagic)) refuse_non_npy(found->name());
  if (overwrite) return true;
  fail(ErrorKind::already_exists, "{}: an array already exists here. Use {} to replace it.",
       found->name(), overwrite_option(call));
}

// The base of the three ways to write a .npy file. The engine writes bands, and in the stats the
// file counts as one object.
class NpySink : public Sink, protected BandSink {
 public:
  ~NpySink() override {
    destination_.reset();
    try {
      if (staging_ && begun_) os::remove_folder(staging_->name());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an empty folder harms no reader.
    }
  }

  WriteTarget target(const ArrayRegion& /*region*/) final {
    return {.region = region(), .fresh = true, .sink = this};
  }

  void require_parts_allowed() const final {
    fail(ErrorKind::unsupported, "{}: a .npy file cannot be written in parts. Use Zarr.",
         region().store->name());
  }

  void begin(bool sync) override {
    begun_ = true;
    Sink::begin(sync);
    evicts_ = sync && !stays_cached(region(), journal());
  }

  void complete(const FinalSteps& steps) final {
    finish_file(steps);
    call_.counters().objects_written += 1;
  }

 protected:
  NpySink(const ArrayRegion& target, const SourceFillValue& source, bool skips_zeros, Call& call)
      : Sink(call), BandSink(target, source, skips_zeros), metadata_(*target.metadata) {}

  virtual void finish_file(const FinalSteps& steps) = 0;

  // The hidden folder beside a local file.
  const std::shared_ptr<Store>& staging() {
    if (!staging_) staging_ = staging_beside(region().store->identity());
    return staging_;
  }

  void keep_journal_beside_file(WriteIntent intent) {
    // Whatever another job has left in the staging folder is worthless, so it may be erased.
    intent.overwrite = true;
    intent.owns_folder = true;
    intent.job.objects = region().window.count_cells(region().all(), region().grid.shards);
    // Bands have no keys to list or to erase.
    intent.count_stored = {};
    intent.for_each_array = {};
    keep_journal_in(*staging(), std::move(intent));
  }

  const Metadata& metadata_;  // The file's.
  bool evicts_ = false;       // Whether what has been synced leaves the page cache.

 private:
  std::shared_ptr<Store> staging_;
  bool begun_ = false;
};

// The base of the two ways to write a whole new file.
class NewNpyFile : public NpySink {
 protected:
  NewNpyFile(const ArrayRegion& target, const SourceFillValue& source, bool skips_zeros, Call& call)
      : NpySink(target, source, skips_zeros, call),
        header_(npy_header_bytes(metadata_.type, metadata_.grid.shape.to_shape())),
        size_(header_.size() + target.all().volume() * metadata_.type.size) {}

  std::uint64_t offset_of(const Box& box) const {
    return header_.size() + dot(box.lo, strides()) * metadata_.type.size;
  }

  // Verifies the file at `key`, if the steps ask for that.
  void verify(const FinalSteps& steps, const std::shared_ptr<Store>& store,
              const std::string& key) {
    if (!steps.verify) return;
    const auto file = PinnedFile::open(store, key, call_);
    if (!file) {
      fail(ErrorKind::changed, "{}: was removed while it was being written", store->name(key));
    }
    const Metadata written = read_npy(*file, call_);
    if (written.grid.shape != metadata_.grid.shape || written.type != metadata_.type ||
        written.order != metadata_.order || written.swapped != metadata_.swapped) {
      fail(ErrorKind::changed, "{}: was replaced before it could be verified",
           region().store->name());
    }
    steps.verify(written.locator);
  }

  const std::string header_;
  const std::uint64_t size_;
};

// A new local file. It is built in the staging folder, sparse where bands are all zeros, and then
// renamed.
class LocalNpyFile final : public NewNpyFile {
 public:
  LocalNpyFile(const ArrayRegion& target, const SourceFillValue& source, Call& call)
      : NewNpyFile(target, source, /*skips_zeros=*/true, call),
        path_(target.store->identity()),
        staged_(staging()->name(kValuesKey)) {}

  void prepare(WriteIntent intent) override {
    job_ = intent.job.job;
    overwrite_ = intent.overwrite || os::status(marker_path(path_)).has_value();
    replaces();  // Throws now if what is at the path may not be replaced.
    const auto staged = os::status(staged_);
    intent.resumable &= staged && staged->size == size_;
    // The journal counts bands, so their shape is part of the layout.
    intent.job.target_version =
        identity_of(intent.job.target_version + format_shape(region().grid.chunks.to_shape()));
    keep_journal_beside_file(std::move(intent));
  }

  void begin(bool sync) override {
    NewNpyFile::begin(sync);
    sync_ = sync;
    if (finished_earlier() == 0) os::remove_file(staged_);
    file_ = finished_earlier() == 0 ? os::File::create(staged_)
                                    : os::File::open(staged_, os::File::Use::update);
    file().resize(size_);
    file().write(0, as_bytes(header_));
  }

 private:
  void write(const Box& box, Bytes values, Call& /*call*/) override {
    file().write(offset_of(box), values);
    if (sync_) file().start_write_back({offset_of(box), values.size()});
  }
  void sync() override {
    file().sync();
    if (evicts_) file().drop_cached({});
  }

  void finish_file(const FinalSteps& steps) override {
    if (sync_) sync();
    file().close();
    verify(steps, staging(), kValuesKey);
    if (evicts_ && steps.verify) {
      if (const auto verified = os::File::open(staged_)) verified->drop_cached({});
    }
    call_.check();
    const std::string marker = marker_path(staged_);
    os::File::create(marker);
    os::Renamed renamed = os::rename(staged_, path_, replaces());
    // This file system cannot refuse to replace. That is safe enough, since the claim keeps our
    // other copies out and replaces() has just checked.
    if (renamed == os::Renamed::unsupported) renamed = os::rename(staged_, path_, /*replace=*/true);
    if (renamed != os::Renamed::done) refuse_race(path_);
    remove_journal();
    const std::string name = path_.substr(path_.rfind('/') + 1);
    if (sync_) open_file_store(os::parent(path_))->sync_keys({&name, 1});
    os::remove_file(marker);
  }

  // The path of an empty marker file which says that `file` is this job's own result. The marker
  // exists from just before the rename until the cleanup is done, so that a job which is killed in
  // between can run again without `overwrite`.
  std::string marker_path(const std::string& file) {
    const os::FileStatus found = os::status(file).value_or(os::FileStatus());
    return staging()->name(fmt::format("{}-{}-{}", job_, found.number, found.modified_ns));
  }

  // must_replace() for what is at the destination now.
  bool replaces() const {
    const auto found = os::status(path_);
    if (found && found->type != os::FileType::regular) refuse_non_npy(path_);
    return must_replace(PinnedFile::open(open_file_store(path_), "", call_), overwrite_, call_);
  }

  os::File& file() {
    if (!file_) fail(ErrorKind::changed, "{}: was removed while it was being written", staged_);
    return *file_;
  }

  const std::string path_;
  const std::string staged_;
  std::string job_;
  bool overwrite_ = false;
  bool sync_ = false;
  std::optional<os::File> file_;
};

// A new file in a store that is not a file system, written as one draft. It never resumes. It is
// verified after the commit, and erased if that finds a difference.
class NpyUpload final : public NewNpyFile {
 public:
  NpyUpload(const Parent& place, const ArrayRegion& target, const SourceFillValue& source,
            Call& call)
      : NewNpyFile(target, source, /*skips_zeros=*/false, call),
        store_(open_store(place.location)),
        key_(place.name),
        draft_folder_(JournalName::for_job(identity_of(key_)).staging) {}

  Needs needs() const override {
    if (!store_->remote()) return {};
    return {.memory = kTransportMemory, .scratch = size_};
  }

  void prepare(WriteIntent intent) override {
    const auto refuse = [&](const Entry& /*entry*/) -> bool { refuse_non_npy(store_->name(key_)); };
    static_cast<void>(region().store->list({.recursive = false}, refuse, call_));
    try {
      replaces_ = must_replace(PinnedFile::open(store_, key_, call_), intent.overwrite, call_);
    } catch (const Error& error) {
      // A bucket may answer "denied" for a missing key. The commit is then conditional, and
      // replaces nothing.
      if (error.kind() != ErrorKind::permission) throw;
    }
  }

  void begin(bool /*sync*/) override {
    draft_ = store_->draft(key_, {.staging = draft_folder_}, call_);
    // This aborts any upload that a killed copy has left.
    store_->erase_folder(draft_folder_, [](std::string_view /*key*/) { return true; }, call_);
    // The last byte goes first, so that the draft need not grow.
    draft_->write(size_ - 1, as_bytes("\n"));
    draft_->write(0, as_bytes(header_));
  }

 private:
  void write(const Box& box, Bytes values, Call& /*call*/) override {
    draft_->write(offset_of(box), values);
  }
  void sync() override {}

  void finish_file(const FinalSteps& steps) override {
    draft_->seal();
    if (!draft_->commit(replaces_ ? Expect::anything() : Expect::same_as(nullptr), call_)) {
      refuse_race(store_->name(key_));
    }
    draft_.reset();
    try {
      verify(steps, store_, key_);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::damaged) {
        static_cast<void>(store_->erase(key_, Expect::anything(), call_));
      }
      throw;
    }
  }

  const std::shared_ptr<Store> store_;
  const std::string key_;
  const std::string draft_folder_;
  bool replaces_ = false;
  std::unique_ptr<Draft> draft_;
};

// A region of an existing local file, which is changed in place.
class NpyUpdate final : public NpySink {
 public:
  NpyUpdate(const ArrayRegion& target, const SourceFillValue& source, Call& call)
      : NpySink(target, source, /*skips_zeros=*/false, call) {}

  Needs needs() const override { return {.memory = InPlaceWriter::kMemory}; }

  void prepare(WriteIntent intent) override {
    // The job cannot resume, since nothing would show that the file was rewritten in between. The
    // journal only says that it is unfinished.
    intent.resumable = false;
    keep_journal_beside_file(std::move(intent));
  }

  void begin(bool sync) override {
    writer_ = std::make_unique<InPlaceWriter>(metadata_, first(), strides(), call_);
    NpySink::begin(sync);
  }

 private:
  void write(const Box& box, Bytes values, Call& call) override {
    writer_->write(box, values, call);
  }
  void sync() override {
    writer_->sync();
    if (evicts_) writer_->drop_cached();
  }

  void finish_file(const FinalSteps& steps) override {
    writer_->close();
    if (steps.verify) steps.verify(nullptr);
    if (evicts_ && steps.verify) writer_->drop_cached();
    remove_journal();
  }

  std::unique_ptr<InPlaceWriter> writer_;
};

}  // namespace

std::unique_ptr<Sink> npy_sink(const Location& location, const ArrayRegion& target,
                               const SourceFillValue& source, Sink::Use use, Call& call) {
  if (use == Sink::Use::update) return std::make_unique<NpyUpdate>(target, source, call);
  if (target.store->folder()) return std::make_unique<LocalNpyFile>(target, source, call);
  const auto place = parent_of(location);
  if (!place) {
    fail(ErrorKind::invalid_argument, "{}: cannot be a file. Add a name to it.",
         target.store->name());
  }
  return std::make_unique<NpyUpload>(*place, target, source, call);
}

}  // namespace headrace
