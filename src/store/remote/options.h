#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/location.h"
#include "store/net/transport.h"
#include "store/net/url.h"

namespace headrace::remote {

// A location's storage options. Errors name an option, but never its value, which may be a secret.
class Options {
 public:
  // Refuses any option that is neither in `known` nor common to all remote stores. `name` is the
  // location's, for messages.
  Options(std::string name, StorageOptions values, std::initializer_list<std::string_view> known);

  const std::string& name() const { return name_; }
  // An empty value counts as none.
  std::optional<std::string> text(const std::string& key) const;
  std::optional<std::string> path(const std::string& key) const;
  bool flag(const std::string& key) const;
  std::optional<std::string> choice(const std::string& key,
                                    std::initializer_list<std::string_view> choices) const;

  net::TransportOptions transport() const;
  // From the options header.NAME.
  net::Headers headers() const;
  // Whether missing=403 is set.
  bool forbidden_means_missing() const { return choice("missing", {"404", "403"}) == "403"; }

 private:
  [[noreturn]] void refuse(const std::string& key, std::string_view wanted) const;

  std::string name_;
  StorageOptions values_;
};

// Parses a service's address, and drops any final '/'. `what` says where the text came from.
net::Url parse_endpoint(std::string_view text, std::string_view what);

}  // namespace headrace::remote
