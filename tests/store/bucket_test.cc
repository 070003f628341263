// What is particular to S3 and GCS. Rules stand in for what their emulators do not do.
#include <fmt/format.h>

#include "store/open_store.h"
#include "store_access.h"
#include "test_server.h"

namespace headrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

const std::string& large() {
  static const std::string data = noise(32 * kMiB + 1);
  return data;
}

const auto kEverything = [](std::string_view /*key*/) { return true; };

class BucketTest : public testing::Test {
 protected:
  void start(const std::string& kind) {
    server_ = TestServer::start(kind);
    if (server_) store_ = server_->store();
  }

  // Requests that match get an S3 error, `times` times.
  void answer(std::string_view match, int status, std::string_view code, int times = 1000,
              std::string_view headers = "{}") {
    server_->set_rules(fmt::format(
        R"([{{"match": "{}", "times": {}, "reply": {{"status": {}, "headers": {},
              "body": "  <Error><Code>{}</Code><Message>So.</Message></Error>"}}}}])",
        match, times, status, headers, code));
  }

  std::unique_ptr<TestServer> server_;
  std::shared_ptr<Store> store_;
  Call call_;
};

class RemoteBucket : public BucketTest, public testing::WithParamInterface<std::string> {
  void SetUp() override { start(GetParam()); }
};
class RemoteS3 : public BucketTest {
  void SetUp() override { start("s3"); }
};
class RemoteGcs : public BucketTest {
  void SetUp() override { start("gs"); }
};

TEST_P(RemoteBucket, KnowsItsOwnCommitWhenTheReplyWasLost) {
  server_->set_rules(R"([{"match": "^PUT|^POST", "fault": "lost", "times": 1}])");
  EXPECT_TRUE(put(*store_, "small", "value", Expect::same_as(nullptr)));
  EXPECT_EQ(server_->requests(GetParam() == "s3" ? "PUT" : "POST").back().status, 412);

  server_->set_rules(
      R"([{"match": "^POST.*uploadId|^PUT.*upload_id", "fault": "lost", "times": 1}])");
  EXPECT_TRUE(put(*store_, "large", large(), Expect::same_as(nullptr)));
  EXPECT_THAT(server_->requests(GetParam() == "s3" ? "?uploads=" : "POST"), SizeIs(1));
}

TEST_P(RemoteBucket, DoesNotTakeAnEqualCommitForItsOwn) {
  put(*store_, "key", "value", Expect::same_as(nullptr));
  server_->set_rules(R"([{"match": "^HEAD", "fault": "403", "times": 1},
                         {"match": "^PUT|^POST", "fault": "lost", "times": 1}])");
  EXPECT_FALSE(put(*store_, "key", "value", Expect::same_as(nullptr)));
}

TEST_P(RemoteBucket, SendsAgainWhatWasDamagedOnTheWay) {
  for (const std::string& data : {noise(10'000), large()}) {
    server_->set_rules(R"([{"match": "^PUT|=multipart", "fault": "corrupt", "times": 1}])");
    EXPECT_TRUE(put(*store_, "key", data));
    EXPECT_TRUE(get(server_->direct(), "key") == data);
  }
}

TEST_P(RemoteBucket, SaysWhenItMayNotWriteOrErase) {
  put(*store_, "c/0", "");
  server_->set_rules(R"([{"match": "^PUT|^POST|^DELETE", "fault": "403"}])");
  EXPECT_TRUE(fails(ErrorKind::permission, "c/1: cannot write", [&] { put(*store_, "c/1", ""); }));
  EXPECT_TRUE(fails(ErrorKind::permission, "c/0: cannot erase",
                    [&] { store_->erase_folder("c", kEverything, call_); }));
  server_->set_rules(R"([{"fault": "403"}])");
  EXPECT_TRUE(fails(ErrorKind::permission, "cannot list",
                    [&] { store_->erase_folder("c", kEverything, call_); }));
  EXPECT_NO_THROW(store_->erase_folder(".headrace-job", kEverything, call_));
}

TEST_P(RemoteBucket, AsksAgainForAListingThatIsMalformed) {
  put(*store_, "key", "");
  server_->set_rules(R"([{"times": 1, "reply": {"body": "<ListBucketResult><Conte"}}])");
  EXPECT_THAT(keys(*store_), ElementsAre("key"));
}

INSTANTIATE_TEST_SUITE_P(Remote, RemoteBucket, testing::Values("s3", "gs"),
                         [](const auto& info) { return info.param; });

TEST_F(RemoteS3, AMissingBucketIsNoMissingKey) {
  const auto store = open_store({"s3://no-such-bucket/a", server_->location().options});
  EXPECT_TRUE(fails(ErrorKind::not_found, "NoSuchBucket", [&] { open(*store, "key"); }));
}

TEST_F(RemoteS3, AWrongKeyIsNoMissingKeyEvenOnRequest) {
  const auto store = server_->store({{"secret_access_key", "wrong"}, {"missing", "403"}});
  EXPECT_TRUE(fails(ErrorKind::permission, "SignatureDoesNotMatch", [&] { open(*store, "key"); }));
}

TEST_F(RemoteS3, FollowsTheBucketToItsRegionAndRemembersIt) {
  answer("", 301, "PermanentRedirect", 1, R"({"x-amz-bucket-region": "eu-west-2"})");
  EXPECT_TRUE(put(*store_, "key", "value"));
  EXPECT_EQ(get(*store_, "key"), "value");
  EXPECT_THAT(server_->requests().front().headers["authorization"], HasSubstr("/us-east-1/s3/"));
  EXPECT_THAT(server_->requests().back().headers["authorization"], HasSubstr("/eu-west-2/s3/"));
}

TEST_F(RemoteS3, SignsWithTheServersClockWhenOursIsWrong) {
  answer("", 403, "RequestTimeTooSkewed", 1, R"({"date": "Sun, 30 Aug 2015 12:36:00 GMT"})");
  // MinIO then sets it right again.
  EXPECT_EQ(open(*store_, "key"), nullptr);
  EXPECT_THAT(server_->requests().at(1).headers["x-amz-date"], testing::StartsWith("20150830T"));
}

TEST_F(RemoteS3, SignsThatTheRequesterPays) {
  open(*server_->store({{"requester_pays", "true"}}), "key");
  auto headers = server_->requests().at(0).headers;
  EXPECT_EQ(headers["x-amz-request-payer"], "requester");
  EXPECT_THAT(headers["authorization"], HasSubstr("x-amz-request-payer"));
}

TEST_F(RemoteS3, TurnsToMd5WhereCrc32cIsNotAcknowledged) {
  server_->set_rules(R"([{"times": 1, "reply": {"status": 200}},
                         {"skip": 1, "times": 1, "fault": "corrupt"}])");
  put(*store_, "first", "value");
  EXPECT_TRUE(put(*store_, "second", "value"));
  EXPECT_TRUE(server_->requests().back().headers.contains("content-md5"));
  EXPECT_EQ(get(*store_, "second"), "value");
  EXPECT_TRUE(put(*store_, "large", large()));
  EXPECT_TRUE(get(server_->direct(), "large") == large());
}

TEST_F(RemoteS3, SeesAnErrorBehindStatus200) {
  answer("^POST.*uploadId", 200, "InternalError", 1);
  EXPECT_TRUE(put(*store_, "key", large()));
  EXPECT_TRUE(get(server_->direct(), "key") == large());
}

TEST_F(RemoteS3, StartsAnUploadAgainAfterAConflict) {
  answer("^POST.*uploadId", 409, "ConditionalRequestConflict", 1);
  EXPECT_TRUE(put(*store_, "key", large(), Expect::same_as(nullptr)));
  EXPECT_THAT(server_->requests("?uploads="), SizeIs(2));
  EXPECT_THAT(server_->open_uploads(), IsEmpty());
}

TEST_F(RemoteS3, ALargeCommitLosesARaceThatBeganAfterItsFirstLook) {
  put(*store_, "key", "theirs");
  server_->set_rules(R"([{"match": "^HEAD", "fault": "404"}])");
  EXPECT_FALSE(put(*store_, "key", large(), Expect::same_as(nullptr)));
  EXPECT_TRUE(get(*store_, "key") == "theirs");
  EXPECT_THAT(server_->open_uploads(), IsEmpty());
}

TEST_F(RemoteS3, SendsPartsTogetherAndAbortsAnUploadThatFails) {
  server_->set_rules(R"([{"match": "partNumber", "gather": 3},
                         {"match": "partNumber=2", "fault": "403"}])");
  EXPECT_TRUE(fails(ErrorKind::permission, "key: cannot write",
                    [&] { put(*store_, "key", large(), {}, {.staging = ".headrace-job"}); }));
  EXPECT_THAT(server_->open_uploads(), IsEmpty());
  EXPECT_THAT(keys(*store_), IsEmpty());
}

TEST_F(RemoteS3, AbortsAnUploadThatIsInterrupted) {
  server_->set_rules(R"([{"match": "partNumber", "fault": "stall"}])");
  RunOptions run;
  run.interrupted = [&] { return server_->requests("partNumber").size() == 3; };
  Call call(run);
  const auto draft = store_->draft("key", {}, call);
  draft->write(0, as_bytes(large()));
  EXPECT_TRUE(
      fails(ErrorKind::interrupted, "", [&] { static_cast<void>(draft->commit({}, call)); }));
  EXPECT_THAT(server_->open_uploads(), IsEmpty());
}

TEST_F(RemoteS3, SweepingAJobsFolderAbortsItsUploadsAndNoOthers) {
  server_->set_rules(R"([{"match": "partNumber|^DELETE", "fault": "500"}])");
  const auto dying = server_->store({{"retries", "0"}});
  for (const std::string job : {"ours", "theirs"}) {
    EXPECT_THROW(put(*dying, job, large(), {}, {.staging = ".headrace-" + job}), Error);
  }
  EXPECT_THAT(server_->open_uploads(), SizeIs(2));
  server_->set_rules("[]");
  store_->erase_folder(".headrace-ours", kEverything, call_);
  EXPECT_THAT(server_->open_uploads(), ElementsAre("root/theirs"));
  EXPECT_THAT(keys(*store_, {"", false}), ElementsAre(".headrace-theirs/"));
}

TEST_F(RemoteS3, ErasesManyObjectsInOneRequest) {
  for (const char* key : {"c/0", "c/<&>", "c/2"}) put(*store_, key, "");
  store_->erase_folder("c", kEverything, call_);
  EXPECT_THAT(keys(*store_), IsEmpty());
  EXPECT_THAT(server_->requests("DELETE"), IsEmpty());
}

TEST_F(RemoteGcs, AMissingBucketIsNoMissingKey) {
  server_->set_rules(
      R"([{"reply": {"status": 404, "body": "The specified bucket does not exist."}}])");
  EXPECT_TRUE(fails(ErrorKind::not_found, "bucket", [&] { open(*store_, "key"); }));
}

TEST_F(RemoteGcs, ResumesAnUploadFromWhatTheSessionHolds) {
  server_->set_rules(R"([{"match": "^PUT", "times": 1, "fault": "keep-1MiB"},
    {"match": "^PUT", "skip": 1, "times": 1,
     "reply": {"status": 308, "headers": {"range": "bytes=0-1048575"}}}])");
  EXPECT_TRUE(put(*store_, "key", large()));
  auto puts = server_->requests("PUT");
  ASSERT_THAT(puts, SizeIs(3));
  EXPECT_EQ(puts[1].headers["content-range"], "bytes */33554433");
  EXPECT_EQ(puts[2].headers["content-range"], "bytes 1048576-33554432/33554433");
  EXPECT_TRUE(get(server_->direct(), "key") == large());
}

TEST_F(RemoteGcs, CancelsASessionThatFails) {
  server_->set_rules(R"([{"match": "^PUT", "fault": "403"}])");
  EXPECT_TRUE(fails(ErrorKind::permission, "cannot write", [&] { put(*store_, "key", large()); }));
  EXPECT_THAT(server_->requests().back().line, testing::ContainsRegex("^DELETE .*upload_id="));
}

TEST_F(RemoteGcs, NamesTheProjectToBillAndTheGenerationToRead) {
  const auto store = server_->store({{"anon", "false"}, {"token", "t"}, {"user_project", "lab"}});
  put(*store, "key", "value");
  EXPECT_EQ(get(*store, "key"), "value");
  EXPECT_THAT(server_->requests("userProject=lab"), SizeIs(3));
  EXPECT_THAT(server_->requests().back().line, HasSubstr("ifGenerationMatch="));
}

}  // namespace
}  // namespace headrace
