// What the remote stores do about networks and servers that misbehave.
#include <fmt/format.h>

#include <set>

#include "store/open_store.h"
#include "store_access.h"
#include "test_server.h"

namespace headrace {
namespace {

using testing::SizeIs;

class RemoteFaults : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    server_ = TestServer::start(GetParam());
    if (server_) put(server_->direct(), "key", data_);
  }

  const std::string data_ = noise(300'000);
  std::unique_ptr<TestServer> server_;
  Call call_;
};

TEST_P(RemoteFaults, NoFailureLooksLikeAnAbsentObject) {
  for (const char* fault : {"408", "429", "500", "503", "reset", "short", "stall"}) {
    server_->set_rules(fmt::format(R"([{{"fault": "{}"}}])", fault));
    const bool stalls = fault == std::string_view("stall");
    const auto store = server_->store({{"retries", "2"}, {"timeout", stalls ? "0.05" : "30"}});
    Call call;
    std::string head(1000, '\0');
    EXPECT_TRUE(fails(ErrorKind::io, store->name("key") + ": cannot read", [&] {
      store->open("key", {bytes_of(head)}, call);
    })) << fault;
    EXPECT_GE(call.stats().retries, 2) << fault;
  }
}

TEST_P(RemoteFaults, ForbiddenMeansAbsentOnlyOnRequest) {
  server_->set_rules(R"([{"fault": "403"}])");
  EXPECT_TRUE(fails(ErrorKind::permission, "missing=403", [&] { open(*server_->store(), "key"); }));
  EXPECT_THAT(server_->requests(), SizeIs(1));
  EXPECT_EQ(open(*server_->store({{"missing", "403"}}), "key"), nullptr);
  EXPECT_FALSE(server_->store()->list({}, [](const Entry&) { return true; }, call_));
}

TEST_P(RemoteFaults, ABrokenReadGoesOnWhereItStopped) {
  const auto store = server_->store();
  const auto object = open(*store, "key");
  server_->set_rules(R"([{"fault": "short", "times": 2}])");
  std::string bytes(data_.size(), '\0');
  object->read(0, bytes_of(bytes), call_);
  EXPECT_TRUE(bytes == data_);
  EXPECT_EQ(call_.stats().bytes_read, data_.size());
  EXPECT_EQ(call_.stats().retries, 2);
  EXPECT_EQ(server_->requests().back().headers["range"], "bytes=225000-299999");
}

TEST_P(RemoteFaults, BytesFromTheWrongPlaceAreNotTaken) {
  const auto store = server_->store();
  const auto object = open(*store, "key");
  for (const char* range : {"bytes 7-10/300000", "bytes 5-6/300000", "bytes 5-9/300000", "x"}) {
    server_->set_rules(fmt::format(
        R"([{{"times": 1, "reply": {{"status": 206, "body": "????", "headers": {{"content-range": "{}"}}}}}}])",
        range));
    EXPECT_EQ(read(*object, 5, 4), data_.substr(5, 4)) << range;
  }
}

TEST_P(RemoteFaults, EveryWaitEndsWhenTheCallStops) {
  // Each of these would outlast the test.
  for (
      const char* rules :
      {R"([{"fault": "stall"}])",
       R"([{"reply": {"status": 429, "headers": {"retry-after": "99"}}}])",
       R"([{"reply": {"status": 503, "headers": {"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}}}])"}) {
    server_->set_rules(rules);
    int polls_since_request = 0;
    RunOptions run;
    run.interrupted = [&] { return !server_->requests().empty() && ++polls_since_request > 8; };
    Call call(run);
    const auto store = server_->store({{"timeout", "9999"}});
    EXPECT_TRUE(fails(ErrorKind::interrupted, "", [&] { store->open("key", {}, call); }));
    EXPECT_THAT(server_->requests(), SizeIs(1)) << rules;
  }
}

TEST_P(RemoteFaults, ConnectionsOutliveThreadsAndStores) {
  for (int i = 0; i < 5; ++i) {
    on_threads(1, [&](int) { EXPECT_TRUE(get(*server_->store(), "key") == data_); });
  }
  std::set<int> ports;
  for (const LoggedRequest& request : server_->requests()) ports.insert(request.port);
  EXPECT_THAT(ports, SizeIs(1));
}

INSTANTIATE_TEST_SUITE_P(Remote, RemoteFaults, testing::Values("http", "s3", "gs"),
                         [](const auto& info) { return info.param; });

class RemoteHttp : public testing::Test {
 protected:
  void SetUp() override { server_ = TestServer::start("http"); }
  std::string origin() const {
    return server_->location().url.substr(0, server_->location().url.rfind('/'));
  }

  std::unique_ptr<TestServer> server_;
};

TEST_F(RemoteHttp, Keeps128RequestsInFlightFromTheStart) {
  put(server_->direct(), "key", "value");
  server_->set_rules(R"([{"gather": 128}])");
  const auto store = server_->store({{"timeout", "60"}});
  on_threads(128, [&](int) { EXPECT_NE(open(*store, "key"), nullptr); });
}

TEST_F(RemoteHttp, KeepsFewRequestsInFlightOnceTheServerHasPushedBack) {
  const auto store = server_->store({{"retries", "0"}, {"timeout", "60"}});
  for (const char* rules : {R"([{"fault": "429"}])", R"([{"fault": "503"}])"}) {
    server_->set_rules(rules);
    for (int i = 0; i < 6; ++i) EXPECT_THROW(open(*store, "key"), Error);
  }
  server_->set_rules(R"([{"fault": "stall"}])");
  Call call;
  on_threads(9, [&](int i) {
    if (i > 0) {
      EXPECT_THROW(store->open("key", {}, call), Error);
      return;
    }
    while (server_->requests().size() < 2) call.sleep(std::chrono::milliseconds(5));
    call.sleep(std::chrono::milliseconds(100));
    call.stop();
  });
  EXPECT_THAT(server_->requests(), SizeIs(2));
}

TEST_F(RemoteHttp, FetchesAnObjectOnceWhereRangesAreIgnored) {
  const std::string data = noise(2 * kMiB);
  put(server_->direct(), "key", data);
  server_->set_rules(R"([{"drop": ["range"]}])");
  const auto store = server_->store();
  const auto object = open(*store, "key");
  for (std::size_t at = 0; at < data.size(); at += 100'000) {
    EXPECT_EQ(read(*object, at, 10), data.substr(at, 10));
  }
  EXPECT_THAT(server_->requests(), SizeIs(3));
}

TEST_F(RemoteHttp, NoticesANewSizeWithoutAnyValidator) {
  put(server_->direct(), "key", "short");
  server_->set_rules(R"([{"drop": ["etag"]}])");
  const auto store = server_->store();
  const auto object = open(*store, "key");
  put(server_->direct(), "key", "much longer");
  EXPECT_TRUE(fails(ErrorKind::changed, "replaced", [&] { read(*object, 1, 2); }));
}

TEST_F(RemoteHttp, SendsTheQueryAndThePasswordWithEveryKey) {
  put(server_->direct(), "c/0", "value");
  const auto store = open_store("http://me:p%40ss@" + origin().substr(7) + "/root/?sig=a%2Fb&v=1");
  EXPECT_EQ(get(*store, "c/0"), "value");
  LoggedRequest request = server_->requests().back();
  EXPECT_EQ(request.line, "GET /root/c/0?sig=a%2Fb&v=1");
  EXPECT_EQ(request.headers["authorization"], "Basic bWU6cEBzcw==");
}

TEST_F(RemoteHttp, TakesCredentialsAlongARedirectOnlyOnTheSameServer) {
  const auto elsewhere = TestServer::start("http");
  put(elsewhere->direct(), "key", "value");
  server_->set_rules(fmt::format(
      R"([{{"match": "/root/key", "reply": {{"status": 302, "headers": {{"location": "/moved"}}}}}},
          {{"match": "/moved", "reply": {{"status": 307, "headers": {{"location": "{}/key"}}}}}}])",
      elsewhere->location().url));
  EXPECT_EQ(get(*open_store({origin() + "/root?sig=1", {{"token", "t"}}}), "key"), "value");
  EXPECT_EQ(server_->requests("/moved").at(0).headers["authorization"], "Bearer t");
  const LoggedRequest request = elsewhere->requests().at(0);
  EXPECT_EQ(request.line, "GET /root/key");
  EXPECT_FALSE(request.headers.contains("authorization"));
}

TEST_F(RemoteHttp, RefusesRedirectsThatLeadNowhere) {
  for (const auto& [target, words] : {std::pair("/again", "too many redirects"),
                                      std::pair("ftp://127.0.0.1:9/", "no http(s) URL")}) {
    server_->set_rules(fmt::format(
        R"([{{"reply": {{"status": 301, "headers": {{"location": "{}"}}}}}}])", target));
    EXPECT_TRUE(fails(ErrorKind::io, words, [&] { open(*server_->store(), "key"); }));
  }
}

TEST_F(RemoteHttp, RefusesATokenThatWouldSplitTheRequest) {
  EXPECT_TRUE(fails(ErrorKind::invalid_argument, "line break",
                    [&] { open(*server_->store({{"token", "a\r\nb: c"}}), "key"); }));
  EXPECT_THAT(server_->requests(), SizeIs(0));
}

}  // namespace
}  // namespace headrace
