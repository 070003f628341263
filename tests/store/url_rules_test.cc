// Opening a store makes no request, so none of these addresses is ever used.
#include <gtest/gtest.h>

#include "headrace/detail/url.h"
#include "store/open_store.h"

namespace headrace {
namespace {

TEST(UrlRules, RedactAsStoresNameThemselves) {
  const std::string url = "HTTPS://me:p@ss@Example.invalid:443/a b?signature=x#part";
  EXPECT_EQ(redact_url(url), open_store(url)->name());
  EXPECT_EQ(redact_url("https://me:pass/word@example.invalid/a"), "https://");
  EXPECT_EQ(redact_url("s3://bucket/me@lab/what?"), "s3://bucket/me@lab/what?");
}

TEST(UrlRules, KnowTheSchemesOfFsspecAndHadoop) {
  const StorageOptions options = {{"endpoint", "http://127.0.0.1:1"}};
  for (const auto& [alias, url] : {std::pair("gcs://bucket/a", "gs://bucket/a"),
                                   std::pair("S3A://bucket/a", "s3://bucket/a")}) {
    EXPECT_EQ(absolute_url(alias), url);
    EXPECT_EQ(open_store({alias, options})->identity(), open_store({url, options})->identity());
  }
  EXPECT_EQ(url_scheme("file:///data/a"), "");
  EXPECT_EQ(url_scheme("data/gs://a"), "");
}

}  // namespace
}  // namespace headrace
