#include "store/prefix_store.h"

#include <vector>

#include "store/file_store.h"
#include "store/net/url.h"

namespace headrace {
namespace {

// A view of another store that puts a prefix before every key.
class PrefixStore final : public Store {
 public:
  PrefixStore(std::shared_ptr<Store> parent, std::string root)
      : parent_(std::move(parent)), root_(std::move(root)) {}

  std::shared_ptr<Store> below(std::string_view path) const {
    return std::make_shared<PrefixStore>(parent_, parent_key(path));
  }

  bool remote() const override { return parent_->remote(); }
  StoreTraits traits() const override { return parent_->traits(); }
  std::size_t read_memory() const override { return parent_->read_memory(); }
  bool read_only() const override { return parent_->read_only(); }
  std::string name(std::string_view key) const override { return parent_->name(parent_key(key)); }

  std::string identity() const override {
    std::string above = parent_->identity();
    if (!above.ends_with('/')) above += '/';
    const bool web = above.starts_with("http") && !read_only();
    return above + (web ? net::percent_encode(root_, "/") : root_);
  }

  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    return parent_->open(parent_key(key), options, call);
  }

  bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
            Call& call) override {
    const std::string prefix = root_ + '/' + std::string(options.prefix);
    ListOptions parent_options = options;
    parent_options.prefix = prefix;
    const auto visit_relative = [&](const Entry& entry) {
      // A bucket's listing may include the folder itself.
      if (entry.key.size() <= root_.size()) return true;
      Entry relative = entry;
      relative.key = relative_key(entry.key);
      return visit(relative);
    };
    return parent_->list(parent_options, visit_relative, call);
  }

  std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& options,
                               Call& call) override {
    const std::string staging = options.staging.empty() ? "" : parent_key(options.staging);
    DraftOptions parent_options = options;
    parent_options.staging = staging;
    return parent_->draft(parent_key(key), parent_options, call);
  }

  bool erase(std::string_view key, const Expect& expect, Call& call) override {
    return parent_->erase(parent_key(key), expect, call);
  }

  void erase_folder(std::string_view folder, FunctionRef<bool(std::string_view)> should_erase,
                    Call& call) override {
    parent_->erase_folder(
        parent_key(folder),
        [&](std::string_view key) {
          return key.size() > root_.size() && should_erase(relative_key(key));
        },
        call);
  }

  void erase_keys(const std::vector<std::string>& keys, Call& call) override {
    std::vector<std::string> parent_keys = keys;
    for (std::string& key : parent_keys) key = parent_key(key);
    parent_->erase_keys(parent_keys, call);
  }

  WriteSafety write_safety(std::string_view folder, Call& call) override {
    return parent_->write_safety(parent_key(folder), call);
  }

  std::unique_ptr<Claim> claim(std::string_view staging, Call& call) override {
    return parent_->claim(parent_key(staging), call);
  }

 private:
  std::string parent_key(std::string_view key) const {
    return key.empty() ? root_ : root_ + '/' + std::string(key);
  }
  std::string_view relative_key(std::string_view key) const { return key.substr(root_.size() + 1); }

  // Never a local folder, for which store_below() opens a new file store. So nothing needs syncing.
  const std::shared_ptr<Store> parent_;
  const std::string root_;
};

}  // namespace

std::shared_ptr<Store> store_below(const std::shared_ptr<Store>& store, std::string_view path) {
  if (path.empty()) return store;
  if (store->folder()) return open_file_store(store->name(path));
  if (const auto* view = dynamic_cast<const PrefixStore*>(store.get())) return view->below(path);
  return std::make_shared<PrefixStore>(store, std::string(path));
}

}  // namespace headrace
