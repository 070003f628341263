#include "store/net/certificates.h"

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

// An empty revocation list: valid PEM that trusts nobody.
constexpr std::string_view kNoAuthorities =
    "-----BEGIN X509 CRL-----\n"
    "MIGCMDYwBQYDK2VwMA8xDTALBgNVBAMMBG5vbmUXDTI3MDEwMjE1MDcwMVoXDTI3\n"
    "MDEwMzE1MDcwMVowBQYDK2VwA0EAxN7efCo5o7UWCRbfvrt6MavJ1U45YKvrvexS\n"
    "IZRem3LYjAvQS6uBvkX3TWbzyEPmfCVeTQkzVBVY0Jnl7hIpBA==\n"
    "-----END X509 CRL-----\n";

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

X509_STORE* shared_store(const CaBundle& authorities) {
  const ForkSafeLock lock(stores_mutex);
  if (stores == nullptr) stores = new Stores;
  X509_STORE*& store = (*stores)[{authorities.file, authorities.folder}];
  if (store == nullptr) store = load(authorities);
  return store;
}

// Whether libcurl uses the same major version of OpenSSL as we do. Only then can we work on its
// SSL_CTX.
bool curl_shares_our_openssl() {
  const char* const version = curl_version_info(CURLVERSION_NOW)->ssl_version;
  return version != nullptr &&
         std::string_view(version).starts_with(fmt::format("OpenSSL/{}.", OPENSSL_VERSION_MAJOR));
}

}  // namespace

// A wheel's libcurl was built on another system, so its own default comes last.
std::string system_ca_file() {
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
                           curl_version_info(CURLVERSION_NOW)->cainfo}) {
    if (path != nullptr && os::status(path)) return path;
  }
  return {};
}

void apply_ca_bundle(const CaBundle& authorities, CURL* easy) {
  const bool shared = curl_shares_our_openssl();
  const auto path = [&](const std::string& text) {
    return shared || text.empty() ? nullptr : text.c_str();
  };
  curl_easy_setopt(easy, CURLOPT_CAINFO, path(authorities.file));
  curl_easy_setopt(easy, CURLOPT_CAPATH, path(authorities.folder));
  curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, path(authorities.file));
  curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, path(authorities.folder));
  if (!shared) return;
  // Given no file, libcurl 8.21 reads its default one, which a wheel lacks. A blob prevents that.
  curl_blob none = {const_cast<char*>(kNoAuthorities.data()), kNoAuthorities.size(),
                    CURL_BLOB_NOCOPY};
  curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &none);
  curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO_BLOB, &none);
  const curl_ssl_ctx_callback prepare = [](CURL*, void* context, void* store) {
    const bool done = SSL_CTX_set1_verify_cert_store(static_cast<SSL_CTX*>(context), store) == 1;
    return done ? CURLE_OK : CURLE_OUT_OF_MEMORY;
  };
  curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, prepare);
  curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, shared_store(authorities));
}

}  // namespace headrace::net
