// Stands in for the remote stores when HEADRACE_NETWORK is off.
#include "base/fail.h"
#include "store/gcs/gcs_store.h"
#include "store/http/http_store.h"
#include "store/s3/s3_store.h"

namespace headrace {
namespace {

// The URL may hold a secret, so only its kind is named.
[[noreturn]] void refuse_network(std::string_view kind) {
  fail(ErrorKind::unsupported,
       "{} locations were left out of this build of headrace. Use a local or a shared folder, or "
       "a build that has HEADRACE_NETWORK, such as the one for Linux.",
       kind);
}

}  // namespace

std::shared_ptr<Store> open_http_store(const Location& /*location*/) {
  refuse_network("http:// and https://");
}

std::shared_ptr<Store> open_s3_store(std::string_view /*path*/, const Location& /*location*/) {
  refuse_network("s3://");
}

std::shared_ptr<Store> open_gcs_store(std::string_view /*path*/, const Location& /*location*/) {
  refuse_network("gs://");
}

}  // namespace headrace
