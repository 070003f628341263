#pragma once

#include "base/fail.h"
#include "store/store.h"

namespace headrace {

// The base of stores that show the contents of a file, such as a zip archive, and cannot change it.
class ReadOnlyStore : public Store {
 public:
  std::unique_ptr<Draft> draft(std::string_view /*key*/, const DraftOptions& /*options*/,
                               Call& /*call*/) final {
    refuse();
  }
  bool erase(std::string_view /*key*/, const Expect& /*expect*/, Call& /*call*/) final { refuse(); }
  void erase_folder(std::string_view /*folder*/,
                    FunctionRef<bool(std::string_view)> /*should_erase*/, Call& /*call*/) final {
    refuse();
  }
  bool read_only() const final { return true; }

 private:
  [[noreturn]] void refuse() const {
    fail(ErrorKind::permission, "{}: can only be read. Copy it to Zarr to change it.", name());
  }
};

// The base of stores that hold no objects, and only give an array or a group a name and an
// identity.
class EmptyStore : public ReadOnlyStore {
 public:
  std::unique_ptr<Object> open(std::string_view /*key*/, const OpenOptions& /*options*/,
                               Call& /*call*/) final {
    return nullptr;
  }
  bool list(const ListOptions& /*options*/, FunctionRef<bool(const Entry&)> /*visit*/,
            Call& /*call*/) final {
    return true;
  }
};

}  // namespace headrace
