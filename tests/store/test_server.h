// Test servers, which tests/store/with_servers.py starts on request.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "headrace/location.h"
#include "store/store.h"
#include "support/temporary_folder.h"

namespace headrace {

struct LoggedRequest {
  std::string line;  // "METHOD target"
  std::map<std::string, std::string> headers;
  int port = 0;  // The client's.
  std::size_t size = 0;
  int status = 0;
};

// A fault server in front of a new bucket or a new folder.
class TestServer {
 public:
  // `kind` is "s3", "gs" or "http". Null if that cannot be had: the test is then marked as
  // skipped, or with CI=true as failed. An "s3" server may have one of the QUIRKS in
  // cloud_services.py.
  static std::unique_ptr<TestServer> start(const std::string& kind, const std::string& quirk = {});
  ~TestServer();

  // Below the prefix "root", through the fault server.
  Location location(const StorageOptions& options = {}) const;
  std::shared_ptr<Store> store(const StorageOptions& options = {}) const;
  // The same objects, writable, and with nothing in between.
  Store& direct() const { return *direct_; }

  // A JSON list of the Rules in fault_server.py. Clears the log.
  void set_rules(const std::string& rules) const;
  // The logged requests whose line contains `part`.
  std::vector<LoggedRequest> requests(std::string_view part = {}) const;
  std::vector<std::string> open_uploads() const;

 private:
  TestServer() = default;

  TemporaryFolder folder_;
  int id_ = -1;
  Location location_ = "";
  std::shared_ptr<Store> direct_;
};

}  // namespace headrace
