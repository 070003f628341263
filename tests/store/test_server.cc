#include "test_server.h"

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/os/os.h"
#include "store/net/transport.h"
#include "store/open_store.h"

namespace headrace {
namespace {

Json order(const std::string& what, const Json& details) {
  Call call;
  const net::Response response =
      net::exchange({.method = "POST",
                     .origin = os::environment("HEADRACE_TEST_SERVERS").value_or(""),
                     .target = "/" + what,
                     .body = {details.dump()}},
                    {.timeout = std::chrono::minutes(2)}, call);
  EXPECT_EQ(response.status, 200) << response.problem;
  return Json::parse(response.body, nullptr, false);
}

void give_up(const std::string& reason) {
  if (os::environment("CI") == "true") FAIL() << reason;
  GTEST_SKIP() << reason;
}

}  // namespace

std::unique_ptr<TestServer> TestServer::start(const std::string& kind, const std::string& quirk) {
  if (!os::environment("HEADRACE_TEST_SERVERS")) {
    give_up("no servers: run this through ctest, or tests/store/with_servers.py");
    return nullptr;
  }
  std::unique_ptr<TestServer> server(new TestServer);
  const Json answer = order(
      "serve", {{"backend", kind == "http" ? server->folder_.path() : kind}, {"quirk", quirk}});
  if (answer.contains("missing")) {
    give_up(answer["missing"]);
    return nullptr;
  }
  server->id_ = answer["id"];
  server->location_ = {answer["location"].get<std::string>() + "/root",
                       answer["options"].get<StorageOptions>()};
  server->direct_ = kind == "http" ? open_store(server->folder_ / "root")
                                   : server->store({{"endpoint", answer["direct"]}});
  return server;
}

TestServer::~TestServer() {
  if (id_ >= 0) order("close", {{"id", id_}});
}

Location TestServer::location(const StorageOptions& options) const {
  Location location = location_;
  for (const auto& [key, value] : options) location.options[key] = value;
  return location;
}

std::shared_ptr<Store> TestServer::store(const StorageOptions& options) const {
  return open_store(location(options));
}

void TestServer::set_rules(const std::string& rules) const {
  order("rules", {{"id", id_}, {"rules", Json::parse(rules)}});
}

std::vector<LoggedRequest> TestServer::requests(std::string_view part) const {
  std::vector<LoggedRequest> found;
  for (const Json& entry : order("log", {{"id", id_}})) {
    const auto line = entry["method"].get<std::string>() + ' ' + entry["target"].get<std::string>();
    if (line.find(part) == line.npos) continue;
    found.push_back({line, entry["headers"].get<std::map<std::string, std::string>>(),
                     entry["port"], entry["size"], entry["status"]});
  }
  return found;
}

std::vector<std::string> TestServer::open_uploads() const {
  return order("uploads", {{"id", id_}}).get<std::vector<std::string>>();
}

}  // namespace headrace
