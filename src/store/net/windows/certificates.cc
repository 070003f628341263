// For a libcurl whose TLS is Schannel.
#include "store/net/certificates.h"

#include <map>
#include <mutex>

#include "base/fail.h"
#include "base/per_process.h"
#include "store/auth/provider.h"

namespace headrace::net {
namespace {

struct PemFiles {
  std::mutex mutex;
  std::map<std::string, std::string> texts;  // By path. An entry never changes.
};

std::string& pem_text(const std::string& path) {
  auto& files = per_process<PemFiles>();
  const std::scoped_lock lock(files.mutex);
  if (const auto found = files.texts.find(path); found != files.texts.end()) return found->second;
  std::string text = auth::read_file_if_present(path).value_or("");
  if (text.find("-----BEGIN CERTIFICATE-----") == text.npos)
    fail(ErrorKind::invalid_argument, "{}: cannot be read as PEM certificates", path);
  return files.texts[path] = std::move(text);
}

}  // namespace

std::string system_ca_file() { return {}; }

// Schannel takes no folder of authorities.
void apply_ca_bundle(const CaBundle& authorities, CURL* easy) {
  // As with OpenSSL. A lookup would block the handshake behind a firewall, and a private authority
  // seldom publishes a revocation list.
  curl_easy_setopt(easy, CURLOPT_SSL_OPTIONS, static_cast<long>(CURLSSLOPT_NO_REVOKE));
  curl_easy_setopt(easy, CURLOPT_PROXY_SSL_OPTIONS, static_cast<long>(CURLSSLOPT_NO_REVOKE));
  if (authorities.file.empty()) return;
  std::string& text = pem_text(authorities.file);
  curl_blob blob = {text.data(), text.size(), CURL_BLOB_NOCOPY};
  curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &blob);
  curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO_BLOB, &blob);
  // The parsed certificates are freed after the handshake.
  curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
}

}  // namespace headrace::net
