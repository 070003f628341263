#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/read_only_store.h"

namespace headrace {

// Gives a view its name and its identity, and knows what it reads.
class ViewStore final : public ReadOnlyStore {
 public:
  using LocationVisitor = FunctionRef<void(const Location&)>;

  struct Description {
    std::string name;
    std::uint64_t fingerprint = 0;
    bool remote = false;
    std::function<void(LocationVisitor)> for_each_source;
    // For a group: the store with its side files.
    std::shared_ptr<Store> files = {};
  };

  explicit ViewStore(Description description) : own_(std::move(description)) {}

  bool remote() const override { return own_.remote; }
  std::string name(std::string_view key) const override {
    if (key.empty()) return own_.name;
    return own_.files ? own_.files->name(key) : fmt::format("{}, chunk {}", own_.name, key);
  }
  std::string identity() const override { return fmt::format("view:{:016x}", own_.fingerprint); }
  bool for_each_source(LocationVisitor visit) const override {
    own_.for_each_source(visit);
    return true;
  }

  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    return own_.files ? own_.files->open(key, options, call) : nullptr;
  }
  bool list(const ListOptions& /*options*/, FunctionRef<bool(const Entry&)> /*visit*/,
            Call& /*call*/) override {
    return true;
  }

 private:
  const Description own_;
};

}  // namespace headrace
