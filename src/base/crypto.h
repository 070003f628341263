// Hashes and signatures. Results are raw bytes. The system's library does the work: see
// os/windows/crypto.cc and, for builds with the network, store/net/openssl/crypto.cc.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/function_ref.h"

namespace headrace {

// Call it before libcurl starts. It keeps OpenSSL from freeing itself at exit, while pool threads
// may still use it.
void start_crypto();

std::string sha256(std::string_view data);
std::string hmac_sha256(std::string_view key, std::string_view data);
// Hashes the pieces that `next` returns, until it returns an empty one.
std::string md5(FunctionRef<Bytes()> next);
// Empty unless `pem` is an RSA private key without a password.
std::optional<std::string> sign_rsa_sha256(std::string_view pem, std::string_view data);

}  // namespace headrace
