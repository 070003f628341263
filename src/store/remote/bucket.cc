#include "store/remote/bucket.h"

#include "base/fail.h"
#include "store/net/url.h"

namespace headrace::remote {

BucketPath::BucketPath(std::string_view url_scheme, std::string_view rest)
    : scheme(url_scheme), bucket(rest.substr(0, rest.find('/'))) {
  // The text is not quoted, since a mistaken "key:secret@bucket" is one way to get here.
  if (bucket.empty() || bucket.starts_with('.') || net::percent_encode(bucket) != bucket) {
    fail(ErrorKind::invalid_argument,
         "a location must look like {}://bucket/path, with only letters, digits, '.', '-' and '_' "
         "in the bucket's name",
         scheme);
  }
  if (rest.size() > bucket.size()) prefix = rest.substr(bucket.size() + 1);
  while (prefix.ends_with('/')) prefix.pop_back();
}

std::string BucketPath::full(std::string_view key) const {
  return key.empty() ? prefix : below() + std::string(key);
}

std::string BucketPath::name(std::string_view key) const {
  const std::string object = full(key);
  return fmt::format("{}://{}{}{}", scheme, bucket, object.empty() ? "" : "/", object);
}

bool Bucket::was_stored(const Upload& upload, Call& call) {
  const auto now = current_version(upload.key, call);
  return now && now->write_id == upload.write_id;
}

void try_clean_up(Call& call, FunctionRef<void(Call&)> clean_up) {
  try {
    // Ctrl-C must end the program within a second.
    Call cleanup_call(std::chrono::milliseconds(call.stopped() ? 500 : 10'000));
    clean_up(cleanup_call);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the first failure is the one to report.
  }
}

}  // namespace headrace::remote
