#include "store/s3/s3_store.h"

#include "base/fail.h"
#include "base/os/os.h"
#include "store/remote/bucket.h"
#include "store/remote/fsspec_config.h"
#include "store/s3/aws_credentials.h"
#include "store/s3/s3_client.h"

namespace headrace {
namespace {

s3::Address choose_address(const remote::Options& options, const s3::AwsConfig& config) {
  s3::Address address;
  auto endpoint = options.text("endpoint");
  if (!endpoint) endpoint = remote::fsspec_endpoint("s3");
  if (!endpoint) endpoint = config.endpoint("s3");
  if (endpoint) {
    address.endpoint = remote::parse_endpoint(*endpoint, options.name() + ": the endpoint");
  }
  const std::string style = options.choice("addressing", {"path", "virtual", "auto"})
                                .value_or(config.profile()["s3.addressing_style"]);
  if (style == "path" || style == "virtual") address.virtual_host = style == "virtual";
  return address;
}

std::function<auth::Source()> choose_credentials(const Location& location,
                                                 const remote::Options& options,
                                                 const s3::AwsConfig& config,
                                                 const std::string& ca_bundle) {
  const auth::Credentials keys{options.text("access_key_id").value_or(""),
                               options.text("secret_access_key").value_or(""),
                               options.text("session_token").value_or("")};
  const bool has_any_key = !keys.anonymous() || !keys.secret_access_key.empty();
  const bool has_both_keys = !keys.access_key_id.empty() && !keys.secret_access_key.empty();
  if (has_any_key && !has_both_keys) {
    fail(ErrorKind::invalid_argument, "{}: give both access_key_id and secret_access_key",
         options.name());
  }
  const bool anon = options.flag("anon");
  if (anon && (!keys.anonymous() || location.credentials || options.flag("requester_pays"))) {
    fail(ErrorKind::invalid_argument,
         "{}: anon=true goes with neither credentials nor requester_pays", options.name());
  }
  if (location.credentials) {
    return [callback = location.credentials] {
      return auth::callback_source(callback, auth::Scheme::aws);
    };
  }
  if (anon || !keys.anonymous()) return [keys] { return auth::fixed_source(keys); };
  net::TransportOptions transport = options.transport();
  transport.ca_bundle = ca_bundle;
  return [config, chosen = options.text("profile").has_value(), transport] {
    return s3::find_aws_source(config, chosen, transport);
  };
}

}  // namespace

std::shared_ptr<Store> open_s3_store(std::string_view path, const Location& location) {
  remote::BucketPath bucket("s3", path);
  const remote::Options options(
      bucket.name(), location.options,
      {"access_key_id", "addressing", "anon", "checksum", "endpoint", "profile", "region",
       "requester_pays", "secret_access_key", "session_token", "sole_writer"});
  const s3::AwsConfig config(options.text("profile"));

  s3::Settings settings{
      .address = choose_address(options, config),
      .region = options.text("region").value_or(config.region().value_or("us-east-1")),
      .requester_pays = options.flag("requester_pays"),
      .ca_bundle =
          options.path("ca_bundle")
              .value_or(os::environment("AWS_CA_BUNDLE").value_or(config.profile()["ca_bundle"])),
  };
  if (!s3::is_region(settings.region)) {
    fail(ErrorKind::invalid_argument, "{}: the region must be a name such as eu-west-1",
         options.name());
  }
  if (const auto kind = options.choice("checksum", {"crc32c", "md5"})) {
    settings.checksum = kind == "md5" ? net::Checksum::md5 : net::Checksum::crc32c;
  }
  settings.find_credentials = choose_credentials(location, options, config, settings.ca_bundle);
  return remote::make_bucket_store(
      std::make_unique<s3::Client>(std::move(bucket), options, std::move(settings)));
}

}  // namespace headrace
