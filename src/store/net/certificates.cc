#include "store/net/certificates.h"

#include "base/os/os.h"

namespace headrace::net {

CaBundle CaBundle::find(const std::string& bundle) {
  if (!bundle.empty()) return {bundle, ""};
  const std::string folder = os::environment("SSL_CERT_DIR").value_or("");
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (const auto file = os::environment(name)) return {*file, folder};
  }
  return {system_ca_file(), folder};
}

}  // namespace headrace::net
