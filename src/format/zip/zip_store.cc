#include "format/zip/zip_store.h"

#include <algorithm>

#include "base/strings.h"
#include "format/zip/decoder.h"
#include "format/zip/entry.h"
#include "store/open_store.h"
#include "store/read_only_store.h"

namespace headrace {
namespace {

using File = zip::Directory::File;

class ZipStore final : public ReadOnlyStore {
 public:
  ZipStore(std::shared_ptr<const zip::Archive> archive, std::string_view root)
      : archive_(std::move(archive)),
        directory_(*archive_->directory),
        prefix_(root.empty() ? "" : std::string(root) + '/') {}

  bool remote() const override { return archive_->file.remote(); }
  std::string name(std::string_view key) const override {
    return below(archive_->file.name(), key);
  }
  std::string identity() const override { return below(identity_of(archive_->file), ""); }

  std::size_t read_memory() const override {
    if (read_memory_ == 0) {
      std::size_t largest = 1;
      for (const File& file : directory_.starting_with(prefix_)) {
        if (file.info.method == zip::kStored) continue;
        largest = std::max(largest, inflating_memory(*archive_, file.info));
      }
      read_memory_ = largest;
    }
    return read_memory_ + archive_->file.store()->read_memory();
  }

  StoreTraits traits() const override {
    return {.immutable = archive_->file.store()->traits().immutable};
  }

  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    const std::string path = prefix_ + std::string(key);
    const File* const file = directory_.find(path);
    if (file == nullptr) {
      refuse_link(directory_.link_above(path));
      return nullptr;
    }
    require_readable(*file, key);
    const auto open = file->info.method == zip::kStored ? zip::open_stored : zip::open_compressed;
    std::unique_ptr<Object> object = open(*archive_, *file, call);
    const std::size_t size = std::min<std::uint64_t>(options.head.size(), object->size());
    object->read(options.from_end ? object->size() - size : 0, options.head.first(size), call);
    return object;
  }

  bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
            Call& call) override {
    const std::string start = prefix_ + std::string(options.prefix);
    refuse_link(directory_.link_above(start));
    // A remote archive needs no check here, since the next read fails if it has changed.
    if (!remote()) archive_->file.checked_version(call);
    std::string version;
    for (auto rest = directory_.starting_with(start); !rest.empty();) {
      call.check();
      const File& file = rest.front();
      const std::string_view path = directory_.key(file);
      const std::size_t slash = options.recursive ? path.npos : path.find('/', start.size());
      Entry entry = {path.substr(0, slash).substr(prefix_.size()), slash != path.npos};
      if (options.details && !entry.is_folder) {
        entry.size = file.info.size;
        entry.version = version = fmt::format("{:08x}-{}", file.info.crc, file.info.size);
      }
      if (!visit(entry)) break;
      rest = rest.subspan(
          entry.is_folder ? directory_.starting_with(path.substr(0, slash + 1)).size() : 1);
    }
    return true;
  }

 private:
  std::string below(const std::string& archive, std::string_view key) const {
    std::string path = fmt::format("{}/{}{}", archive, prefix_, key);
    if (key.empty()) path.pop_back();
    return path;
  }

  void refuse_link(const File* file) const {
    if (file == nullptr || !file->is_link) return;
    fail(ErrorKind::unsupported,
         "{}/{}: is a symbolic link, which is never followed in an archive. Zip what it points to.",
         archive_->file.name(), directory_.key(*file));
  }

  void require_readable(const File& file, std::string_view key) const {
    refuse_link(&file);
    const zip::EntryInfo& info = file.info;
    try {
      if (file.encrypted) {
        fail(ErrorKind::unsupported,
             "is encrypted, which is not supported. Unzip the archive first.");
      }
      zip::require_method(info);
      if (info.method == zip::kStored && info.size != info.stored_size) {
        fail(ErrorKind::damaged, "has {}, but the zip declares {}",
             counted(info.stored_size, "byte"), info.size);
      }
    } catch (const Error& error) {
      rethrow_with_name(name(key), error);
    }
  }

  const std::shared_ptr<const zip::Archive> archive_;
  const zip::Directory& directory_;
  const std::string prefix_;
  mutable std::atomic<std::size_t> read_memory_ = 0;  // Zero until it is known.
};

}  // namespace

ZipArchive::ZipArchive(const PinnedFile& file, Call& call)
    : archive_(std::make_shared<zip::Archive>(file, call)) {}

std::optional<std::string> ZipArchive::find(std::string_view path) const {
  const zip::Directory& directory = *archive_->directory;
  const std::string& common_folder = directory.common_folder();
  if (path.empty()) return common_folder.substr(0, common_folder.rfind('/'));
  // Try the path as given first, then with more and more of the common folders before it.
  for (std::size_t end = 0;; end = common_folder.find('/', end) + 1) {
    std::string full_path = common_folder.substr(0, end) + std::string(path);
    if (directory.find(full_path) != nullptr || !directory.starting_with(full_path + '/').empty() ||
        directory.link_above(full_path) != nullptr) {
      return full_path;
    }
    if (end == common_folder.size()) return std::nullopt;
  }
}

std::shared_ptr<Store> ZipArchive::folder(std::string_view full_path) const {
  return std::make_shared<ZipStore>(archive_, full_path);
}

}  // namespace headrace
