#include "store/net/crypto.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include <algorithm>
#include <memory>

#include "base/base64.h"
#include "base/checksum.h"
#include "base/fail.h"
#include "store/net/fork_safety.h"

namespace headrace::net {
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

void start_openssl() {
  const NoFork no_fork;
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

std::string sha256(std::string_view data) {
  const NoFork no_fork;
  start_openssl();
  std::string digest(32, '\0');
  require(
      EVP_Digest(data.data(), data.size(), writable(digest), nullptr, EVP_sha256(), nullptr) == 1,
      "SHA-256");
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view data) {
  const NoFork no_fork;
  start_openssl();
  std::string digest(32, '\0');
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), raw(data), data.size(),
               writable(digest), nullptr) != nullptr,
          "HMAC");
  return digest;
}

std::string md5(FunctionRef<Bytes()> next) {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  {
    const NoFork no_fork;
    start_openssl();
    require(context && EVP_DigestInit_ex(context.get(), EVP_md5(), nullptr) == 1, "MD5");
  }
  for (Bytes piece = next(); !piece.empty(); piece = next()) {
    require(EVP_DigestUpdate(context.get(), piece.data(), piece.size()) == 1, "MD5");
  }
  std::string digest(16, '\0');
  require(EVP_DigestFinal_ex(context.get(), writable(digest), nullptr) == 1, "MD5");
  return digest;
}

std::string crc32c_big_endian(FunctionRef<Bytes()> next) {
  std::uint32_t crc = 0;
  for (Bytes piece = next(); !piece.empty(); piece = next()) crc = crc32c(piece, crc);
  std::string digest;
  for (const int shift : {24, 16, 8, 0}) digest += static_cast<char>(crc >> shift);
  return digest;
}

std::optional<std::string> sign_rsa_sha256(std::string_view pem, std::string_view data) {
  const NoFork no_fork;
  start_openssl();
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

std::string hex(std::string_view data) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const char c : data) {
    const auto code = static_cast<unsigned char>(c);
    text += {kDigits[code / 16], kDigits[code % 16]};
  }
  return text;
}

std::string checksum_of(const Spool& spool, Checksum kind, ByteRange range, Call& call) {
  std::vector<std::byte> buffer(std::min<std::uint64_t>(range.size, 64 * kKiB));
  const auto next = [&]() -> Bytes {
    call.check();
    const MutableBytes piece(buffer.data(), std::min<std::uint64_t>(buffer.size(), range.size));
    spool.read(range.offset, piece);
    range = {range.offset + piece.size(), range.size - piece.size()};
    return piece;
  };
  return to_base64(kind == Checksum::md5 ? md5(next) : crc32c_big_endian(next));
}

}  // namespace headrace::net
