// Stands in for store/test_server.cc when HEADRACE_NETWORK is off: no server ever starts.
#include "store/test_server.h"

#include "base/fail.h"

namespace headrace {
namespace {

void skip_for_want_of_a_network() { GTEST_SKIP() << "this build has no remote stores"; }

[[noreturn]] void use_absent_server() { assertion_failed("a server runs", __FILE__, __LINE__); }

}  // namespace

std::unique_ptr<TestServer> TestServer::start(const std::string& /*kind*/,
                                              const std::string& /*quirk*/) {
  skip_for_want_of_a_network();
  return nullptr;
}

TestServer::~TestServer() { HEADRACE_ASSERT(id_ < 0); }

std::shared_ptr<Store> TestServer::store(const StorageOptions& /*options*/) const {
  use_absent_server();
}

void TestServer::set_rules(const std::string& /*rules*/) const { use_absent_server(); }

std::vector<LoggedRequest> TestServer::requests(std::string_view /*part*/) const {
  use_absent_server();
}

}  // namespace headrace
