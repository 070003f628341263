#include "store/prefix_store.h"

#include <vector>

#include "store/file_store.h"
#include "store/net/url.h"

namespace headrace {
namespace {

class PrefixStore final : public Store {
 public:
  PrefixStore(std::shared_ptr<Store> whole, std::string root)
      : whole_(std::move(whole)), root_(std::move(root)) {}

  std::shared_ptr<Store> below(std::string_view path) const {
    return std::make_shared<PrefixStore>(whole_, full(path));
  }

  bool remote() const override { return whole_->remote(); }
  StoreTraits traits() const override { return whole_->traits(); }
  std::size_t read_memory() const override { return whole_->read_memory(); }
  bool read_only() const override { return whole_->read_only(); }
  std::string name(std::string_view key) const override { return whole_->name(full(key)); }

  std::string identity() const override {
    std::string above = whole_->identity();
    if (!above.ends_with('/')) above += '/';
    const bool web = above.starts_with("http") && !read_only();
    return above + (web ? net::percent_encode(root_, "/") : root_);
  }

  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    return whole_->open(full(key), options, call);
  }

  bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
            Call& call) override {
    const std::string prefix = root_ + '/' + std::string(options.prefix);
    ListOptions within = options;
    within.prefix = prefix;
    const auto pass_on = [&](const Entry& entry) {
      // A bucket may name the folder itself.
      if (entry.key.size() <= root_.size()) return true;
      Entry own = entry;
      own.key = own_key(entry.key);
      return visit(own);
    };
    return whole_->list(within, pass_on, call);
  }

  std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& options,
                               Call& call) override {
    const std::string staging = options.staging.empty() ? "" : full(options.staging);
    DraftOptions within = options;
    within.staging = staging;
    return whole_->draft(full(key), within, call);
  }

  bool erase(std::string_view key, const Expect& expect, Call& call) override {
    return whole_->erase(full(key), expect, call);
  }

  void erase_folder(std::string_view folder, FunctionRef<bool(std::string_view)> doomed,
                    Call& call) override {
    whole_->erase_folder(
        full(folder),
        [&](std::string_view key) { return key.size() > root_.size() && doomed(own_key(key)); },
        call);
  }

  void erase_keys(const std::vector<std::string>& keys, Call& call) override {
    std::vector<std::string> in_whole = keys;
    for (std::string& key : in_whole) key = full(key);
    whole_->erase_keys(in_whole, call);
  }

  WriteSafety write_safety(std::string_view folder, Call& call) override {
    return whole_->write_safety(full(folder), call);
  }

  std::unique_ptr<Claim> claim(std::string_view staging, Call& call) override {
    return whole_->claim(full(staging), call);
  }

 private:
  std::string full(std::string_view key) const {
    return key.empty() ? root_ : root_ + '/' + std::string(key);
  }
  std::string_view own_key(std::string_view key) const { return key.substr(root_.size() + 1); }

  // Never a folder on this machine, so there is nothing to sync.
  const std::shared_ptr<Store> whole_;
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
