#include "store/listing_snapshot.h"

#include <algorithm>

#include "store/read_only_store.h"

namespace headrace {

class ListingSnapshot::StandIn final : public ReadOnlyStore {
 public:
  StandIn(const ListingSnapshot& snapshot, Store& store, std::string path)
      : snapshot_(snapshot), store_(store), path_(std::move(path)) {}

  bool remote() const override { return store_.remote(); }
  StoreTraits traits() const override { return snapshot_.folder_->traits(); }
  std::string name(std::string_view key) const override { return store_.name(key); }
  std::string identity() const override { return store_.identity(); }
  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    return store_.open(key, options, call);
  }

  bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
            Call& call) override {
    if (!options.recursive) return store_.list(options, visit, call);
    const std::string prefix = path_ + std::string(options.prefix);
    for (auto at = std::ranges::lower_bound(snapshot_.objects_, prefix, {}, &ListedObject::key);
         at != snapshot_.objects_.end() && at->key.starts_with(prefix); ++at) {
      const std::string_view key = std::string_view(at->key).substr(path_.size());
      if (!visit({.key = key, .size = at->size, .version = at->version})) break;
    }
    return true;
  }

 private:
  const ListingSnapshot& snapshot_;
  Store& store_;
  const std::string path_;  // From the snapshot's folder, with a final '/'.
};

std::optional<ListingSnapshot> ListingSnapshot::take(std::shared_ptr<Store> folder,
                                                     std::size_t max_objects,
                                                     std::size_t max_memory, Call& call) {
  ListingSnapshot snapshot;
  std::size_t memory = 0;
  bool fits = true;
  const auto add = [&](const Entry& entry) {
    // A vector that grows holds up to three times its size.
    memory += 3 * sizeof(ListedObject) + entry.key.size() + entry.version.size();
    snapshot.objects_.push_back({std::string(entry.key), entry.size, std::string(entry.version)});
    return fits = snapshot.objects_.size() <= max_objects && memory <= max_memory;
  };
  if (!folder->list({.details = true}, add, call) || !fits) return std::nullopt;
  std::ranges::sort(snapshot.objects_, {}, &ListedObject::key);
  snapshot.folder_ = std::move(folder);
  return snapshot;
}

std::unique_ptr<Store> ListingSnapshot::below(Store& store) const {
  const std::string above = folder_->identity() + '/';
  const std::string identity = store.identity();
  // The folder's listing does not show what lies inside a file.
  if (store.read_only() || !identity.starts_with(above)) return nullptr;
  return std::make_unique<StandIn>(*this, store, identity.substr(above.size()) + '/');
}

}  // namespace headrace
