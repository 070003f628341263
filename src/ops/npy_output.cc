#include "ops/npy_output.h"

#include "format/npy/header.h"
#include "format/npy/npy.h"
#include "headrace/text.h"
#include "store/file_store.h"
#include "store/open_store.h"

namespace headrace {
namespace {

constexpr const char* kValuesKey = "values.partial";
// File systems allow 255 bytes.
constexpr std::size_t kLongestStagedName = 200;

[[noreturn]] void refuse_other(const std::string& name) {
  fail(ErrorKind::already_exists,
       "{}: already exists and is not a .npy file, so it is left alone. Choose another name, or "
       "remove it yourself.",
       name);
}

[[noreturn]] void refuse_race(const std::string& name) {
  fail(ErrorKind::already_exists, "{}: someone else has just created a file here", name);
}

// Whether a file is there, which must be one that may be replaced.
bool must_replace(const std::optional<Container>& found, bool overwrite, const Call& call) {
  if (!found) return false;
  if (!as_text(found->start()).starts_with(kNpyMark)) refuse_other(found->name());
  if (overwrite) return true;
  const bool command_line = call.options().whole_process;
  fail(ErrorKind::already_exists, "{}: an array already exists here. Use {} to replace it{}.",
       found->name(), overwrite_option(call),
       command_line && found->store()->folder() ? ", or --at to write into it" : "");
}

Metadata read_back(const std::shared_ptr<Store>& store, const std::string& key, Call& call) {
  const auto file = Container::open(store, key, call);
  if (!file)
    fail(ErrorKind::changed, "{}: was removed while it was being written", store->name(key));
  return read_npy(*file, call);
}

// All of a new file.
class WholeFile : public BandSink {
 protected:
  WholeFile(const Region& target, const SourceFill& source, bool skips_zeros)
      : BandSink(target, source, skips_zeros),
        value_size_(target.metadata->type.size),
        header_(npy_header_bytes(target.metadata->type, target.metadata->grid.shape.to_shape())),
        size_(header_.size() + target.all().volume() * value_size_) {}

  std::uint64_t offset_of(const Box& box) const {
    return header_.size() + dot(box.lo, strides()) * value_size_;
  }

  const std::size_t value_size_;
  const std::string header_;
  const std::uint64_t size_;
};

// One whose journal lies in the hidden folder.
class StagedOutput : public Output {
 public:
  ~StagedOutput() override {
    destination_.reset();
    try {
      if (begun_) os::remove_folder(staging_->name());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an empty folder harms no reader.
    }
  }

  void begin(bool sync) override {
    begun_ = true;
    Output::begin(sync);
  }

 protected:
  StagedOutput(const std::string& path, Intent intent, Call& call)
      : Output(std::move(intent), call), path_(path), staging_(npy_staging(path)) {
    // Nothing in that folder is worth keeping from a job that does not resume it.
    intent_.overwrite = intent_.owns_folder = true;
  }

  void remove_journal() {
    HEADRACE_ASSERT(destination_.has_value());
    destination_->complete(nullptr);
  }

  const std::string path_;
  const std::shared_ptr<Store> staging_;

 private:
  bool begun_ = false;
};

// Built in the hidden folder, with holes where it is all zeros, and renamed.
class LocalFile final : private WholeFile, public StagedOutput {
 public:
  LocalFile(const Region& target, const SourceFill& source, const Intent& intent, Call& call)
      : WholeFile(target, source, true),
        StagedOutput(target.store->identity(), intent, call),
        overwrite_(intent.overwrite || left_by_this_job()),
        staged_(staging_->name(kValuesKey)) {
    replaces();
    const auto staged = os::status(staged_);
    intent_.resumable &= staged && staged->size == size_;
    const Shape band = BandSink::region().grid.chunks.to_shape();
    intent_.job.target_version = identity_of(intent_.job.target_version + format_shape(band));
    sink_ = this;
    aim(BandSink::region(), staging_.get());
  }

  void begin(bool sync) override {
    StagedOutput::begin(sync);
    sync_ = sync;
    if (finished_earlier() == 0) os::remove_file(staged_);
    file_ = finished_earlier() == 0 ? os::File::create(staged_)
                                    : os::File::open(staged_, os::File::Use::update);
    file().resize(size_);
    file().write(0, as_bytes(header_));
  }

  void complete(std::optional<Check> check) override {
    if (sync_) file().sync();
    file().close();
    if (check) (*check)(read_back(staging_, kValuesKey, call_));
    call_.check();
    const std::string mark = mark_of(staged_);
    os::File::create(mark);
    os::Renamed renamed = os::rename(staged_, path_, replaces());
    // The claim keeps our other copies out, and replaces() has just looked.
    if (renamed == os::Renamed::unsupported) renamed = os::rename(staged_, path_, true);
    if (renamed != os::Renamed::done) refuse_race(path_);
    remove_journal();
    const std::string name = path_.substr(path_.rfind('/') + 1);
    if (sync_) open_file_store(os::parent(path_))->sync_keys({&name, 1});
    os::remove_file(mark);
  }

 private:
  // It names the finished file while the job tidies up, so that one killed then can run again.
  std::string mark_of(const std::string& file) const {
    const os::FileStatus found = os::status(file).value_or(os::FileStatus());
    return staging_->name(
        fmt::format("{}-{}-{}", intent_.job.job, found.number, found.modified_ns));
  }
  bool left_by_this_job() const { return os::status(mark_of(path_)).has_value(); }

  bool replaces() const {
    const auto found = os::status(path_);
    if (found && found->type != os::FileType::regular) refuse_other(path_);
    return must_replace(Container::open(open_file_store(path_), "", call_), overwrite_, call_);
  }

  os::File& file() {
    if (!file_) fail(ErrorKind::changed, "{}: was removed while it was being written", staged_);
    return *file_;
  }

  void write(const Box& box, Bytes values, Call& /*call*/) override {
    file().write(offset_of(box), values);
    if (sync_) file().start_write_back({offset_of(box), values.size()});
  }
  void sync() override { file().sync(); }

  const bool overwrite_;
  const std::string staged_;
  bool sync_ = false;
  std::optional<os::File> file_;
};

// One draft in a store without files. It never resumes, and is checked once it is there.
class Upload final : private WholeFile, public Output {
 public:
  Upload(const Parent& place, const Region& target, const SourceFill& source, Intent intent,
         Call& call)
      : WholeFile(target, source, false),
        Output(std::move(intent), call),
        store_(open_store(place.location)),
        key_(place.name),
        staging_(JournalName::for_job(identity_of(key_)).staging) {
    const auto refuse = [&](const Entry& /*entry*/) -> bool { refuse_other(store_->name(key_)); };
    static_cast<void>(target.store->list({.recursive = false}, refuse, call));
    try {
      replaces_ = must_replace(Container::open(store_, key_, call), intent_.overwrite, call);
    } catch (const Error& error) {
      // A bucket may deny what it does not have. The commit will then replace nothing.
      if (error.kind() != ErrorKind::permission) throw;
    }
    sink_ = this;
    aim(BandSink::region(), nullptr);
  }

  Needs needs() const override {
    if (!store_->remote()) return {};
    return {.memory = Store::kTransportMemory, .scratch = size_};
  }

  void begin(bool /*sync*/) override {
    draft_ = store_->draft(key_, {.staging = staging_}, call_);
    // That aborts the upload which a killed copy left.
    store_->erase_folder(staging_, [](std::string_view /*key*/) { return true; }, call_);
    // The last byte goes first, so that the draft need not grow.
    draft_->write(size_ - 1, as_bytes("\n"));
    draft_->write(0, as_bytes(header_));
  }

  void complete(std::optional<Check> check) override {
    draft_->seal();
    if (!draft_->commit(replaces_ ? Expect::anything() : Expect::same_as(nullptr), call_)) {
      refuse_race(store_->name(key_));
    }
    draft_.reset();
    try {
      if (check) (*check)(read_back(store_, key_, call_));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::damaged) {
        static_cast<void>(store_->erase(key_, Expect::anything(), call_));
      }
      throw;
    }
  }

 private:
  void write(const Box& box, Bytes values, Call& /*call*/) override {
    draft_->write(offset_of(box), values);
  }
  void sync() override {}

  const std::shared_ptr<Store> store_;
  const std::string key_;
  const std::string staging_;
  bool replaces_ = false;
  std::unique_ptr<Draft> draft_;
};

// Its journal only tells that it is unfinished: nothing would show if the file was saved anew.
class IntoFile final : public StagedOutput {
 public:
  IntoFile(const Region& target, const SourceFill& source, Intent intent, Call& call)
      : StagedOutput(target.store->identity(), std::move(intent), call),
        metadata_(*target.metadata),
        bands_(target, source) {
    intent_.resumable = false;
    sink_ = &bands_;
    aim(bands_.region(), staging_.get());
  }

  Needs needs() const override { return {.memory = InPlaceWriter::kMemory}; }

  void begin(bool sync) override {
    bands_.open(call_);
    StagedOutput::begin(sync);
  }

  void complete(std::optional<Check> check) override {
    bands_.close();
    if (check) (*check)(metadata_);
    remove_journal();
  }

 private:
  const Metadata& metadata_;
  InPlaceBands bands_;
};

}  // namespace

std::unique_ptr<Output> npy_output(const Location& location, const Region& target,
                                   const SourceFill& source, Intent intent, Call& call) {
  if (!intent.creates) return std::make_unique<IntoFile>(target, source, std::move(intent), call);
  if (target.store->folder()) return std::make_unique<LocalFile>(target, source, intent, call);
  const auto place = parent_of(location);
  if (!place) {
    fail(ErrorKind::invalid_argument, "{}: cannot be a file. Add a name to it.",
         target.store->name());
  }
  return std::make_unique<Upload>(*place, target, source, std::move(intent), call);
}

std::shared_ptr<Store> npy_staging(const std::string& path) {
  const std::string file = os::canonical(path);
  const std::string name = file.substr(file.rfind('/') + 1);
  return open_file_store(fmt::format("{}/.{}.headrace", os::parent(file),
                                     name.size() > kLongestStagedName ? identity_of(name) : name));
}

}  // namespace headrace
