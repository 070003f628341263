#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

namespace headrace {

class ExternalStore;

using StorageOptions = std::map<std::string, std::string>;

// Where an array is: a path, or a file://, memory://, http(s)://, s3:// or gs:// URL.
struct Location {
  Location(std::string path_or_url, StorageOptions storage_options = {})
      : url(std::move(path_or_url)), options(std::move(storage_options)) {}
  Location(const char* path_or_url) : url(path_or_url) {}

  std::string url;
  StorageOptions options;
  // Supplies credentials that the store cannot find by itself, and is asked again before they
  // expire. It may be called on any thread. docs/cloud.md lists the keys.
  std::function<StorageOptions()> credentials;
  // For the Python package: what serves a store:// URL.
  std::shared_ptr<ExternalStore> store;
};

}  // namespace headrace
