#include "store/gcs/gcs_store.h"

#include "base/fail.h"
#include "base/os/os.h"
#include "store/gcs/gcs_client.h"
#include "store/gcs/google_credentials.h"
#include "store/remote/bucket.h"
#include "store/remote/fsspec_config.h"

namespace headrace {
namespace {

std::function<auth::Source()> choose_credentials(const Location& location,
                                                 const remote::Options& options,
                                                 const net::Url& endpoint, bool emulated) {
  const auto token = options.text("token");
  const auto file = options.path("credentials_file");
  const bool anon = options.flag("anon");
  if (anon && (token || file || location.credentials || options.text("user_project"))) {
    fail(ErrorKind::invalid_argument,
         "{}: anon=true goes with neither credentials nor user_project", options.name());
  }
  if (location.credentials) {
    return [callback = location.credentials] {
      return auth::callback_source(callback, auth::Scheme::bearer);
    };
  }
  // The machine's own credentials give access to all of the user's data, so they are never sent
  // over plain http.
  const bool in_the_clear = endpoint.origin.starts_with("http:") && !file;
  if (anon || token || in_the_clear)
    return [token] { return auth::fixed_source({.token = token.value_or("")}); };
  // An emulator has no use for the real credentials that happen to be on the machine.
  return [file, emulated, transport = options.transport()] {
    return gcs::find_google_source(file, emulated, transport);
  };
}

}  // namespace

std::shared_ptr<Store> open_gcs_store(std::string_view path, const Location& location) {
  remote::BucketPath bucket("gs", path);
  const remote::Options options(
      bucket.name(), location.options,
      {"anon", "credentials_file", "endpoint", "sole_writer", "token", "user_project"});
  auto endpoint = options.text("endpoint");
  for (const char* protocol : {"gs", "gcs"}) {
    if (!endpoint) endpoint = remote::fsspec_endpoint(protocol);
  }
  const auto emulator = endpoint ? std::nullopt : os::environment("STORAGE_EMULATOR_HOST");
  if (emulator)
    endpoint = (emulator->find("://") == std::string::npos ? "http://" : "") + *emulator;

  gcs::Settings settings{
      .endpoint = remote::parse_endpoint(endpoint.value_or(std::string(gcs::kGoogleOrigin)),
                                         options.name() + ": the endpoint"),
      .user_project = options.text("user_project").value_or(""),
  };
  settings.find_credentials =
      choose_credentials(location, options, settings.endpoint, emulator.has_value());
  return remote::make_bucket_store(
      std::make_unique<gcs::Client>(std::move(bucket), options, std::move(settings)));
}

}  // namespace headrace
