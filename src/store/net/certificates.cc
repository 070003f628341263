#include "store/net/certificates.h"

#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <map>
#include <memory>
#include <mutex>

#include "base/fail.h"
#include "base/os/os.h"
#include "store/net/fork_safety.h"

namespace headrace::net {
namespace {

using Stores = std::map<std::pair<std::string, std::string>, X509_STORE*>;

// Never destroyed, because threads may still use them during exit. A forked child inherits them.
constinit std::mutex stores_mutex;
constinit Stores* stores = nullptr;

// A wheel's libcurl was built on another system, so its own default comes last.
std::string system_bundle() {
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
                           curl_version_info(CURLVERSION_NOW)->cainfo}) {
    if (path != nullptr && os::status(path)) return path;
  }
  return {};
}

X509_STORE* load(const CaBundle& authorities) {
  std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> store(X509_STORE_new(), X509_STORE_free);
  if (!store) throw std::bad_alloc();
  if (!authorities.folder.empty())
    X509_STORE_load_locations(store.get(), nullptr, authorities.folder.c_str());
  if (!authorities.file.empty() &&
      X509_STORE_load_locations(store.get(), authorities.file.c_str(), nullptr) != 1) {
    ERR_clear_error();
    fail(ErrorKind::invalid_argument, "{}: cannot be read as PEM certificates", authorities.file);
  }
  // As in libcurl, an intermediate authority may be trusted without its root.
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_TRUSTED_FIRST);
  return store.release();
}

}  // namespace

CaBundle CaBundle::find(const std::string& bundle) {
  if (!bundle.empty()) return {bundle, ""};
  const std::string folder = os::environment("SSL_CERT_DIR").value_or("");
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (const auto file = os::environment(name)) return {*file, folder};
  }
  return {system_bundle(), folder};
}

void apply_ca_bundle(const CaBundle& authorities, void* ssl_context) {
  const ForkSafeLock lock(stores_mutex);
  if (stores == nullptr) stores = new Stores;
  X509_STORE*& store = (*stores)[{authorities.file, authorities.folder}];
  if (store == nullptr) store = load(authorities);
  if (SSL_CTX_set1_verify_cert_store(static_cast<SSL_CTX*>(ssl_context), store) != 1) {
    throw std::bad_alloc();
  }
}

}  // namespace headrace::net
