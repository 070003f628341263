#include "base/crypto.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include <memory>

#include "base/fail.h"
#include "store/net/fork_safety.h"

namespace headrace {
namespace {

template <typename T, auto free>
using Owned = std::unique_ptr<T, decltype([](T* pointer) { free(pointer); })>;

const unsigned char* raw(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* writable(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void require(bool worked, std::string_view algorithm) {
  if (!worked) fail(ErrorKind::unsupported, "OpenSSL cannot compute {} here", algorithm);
}

}  // namespace

void start_crypto() {
  const net::NoFork no_fork;
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

std::string sha256(std::string_view data) {
  const net::NoFork no_fork;
  start_crypto();
  std::string digest(32, '\0');
  require(
      EVP_Digest(data.data(), data.size(), writable(digest), nullptr, EVP_sha256(), nullptr) == 1,
      "SHA-256");
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view data) {
  const net::NoFork no_fork;
  start_crypto();
  std::string digest(32, '\0');
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), raw(data), data.size(),
               writable(digest), nullptr) != nullptr,
          "HMAC");
  return digest;
}

std::string md5(FunctionRef<Bytes()> next) {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  {
    const net::NoFork no_fork;
    start_crypto();
    require(context && EVP_DigestInit_ex(context.get(), EVP_md5(), nullptr) == 1, "MD5");
  }
  for (Bytes piece = next(); !piece.empty(); piece = next()) {
    require(EVP_DigestUpdate(context.get(), piece.data(), piece.size()) == 1, "MD5");
  }
  std::string digest(16, '\0');
  require(EVP_DigestFinal_ex(context.get(), writable(digest), nullptr) == 1, "MD5");
  return digest;
}

std::optional<std::string> sign_rsa_sha256(std::string_view pem, std::string_view data) {
  const net::NoFork no_fork;
  start_crypto();
  // Without a callback, OpenSSL would ask for a password on the terminal.
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const Owned<BIO, BIO_free> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      text ? PEM_read_bio_PrivateKey(text.get(), nullptr, no_password, nullptr) : nullptr);
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  if (key && context && EVP_PKEY_base_id(key.get()) == EVP_PKEY_RSA) {
    auto size = static_cast<std::size_t>(EVP_PKEY_size(key.get()));
    std::string signature(size, '\0');
    if (EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
        EVP_DigestSign(context.get(), writable(signature), &size, raw(data), data.size()) == 1) {
      return signature.substr(0, size);
    }
  }
  ERR_clear_error();
  return std::nullopt;
}

}  // namespace headrace
