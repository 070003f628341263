// Hashes and signatures. Results are raw bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/function_ref.h"
#include "store/spool.h"

namespace headrace::net {

enum class Checksum { crc32c, md5 };

// Keeps OpenSSL from freeing itself at exit, while pool threads may still use it.
void start_openssl();

std::string sha256(std::string_view data);
std::string hmac_sha256(std::string_view key, std::string_view data);
// These two hash the pieces that `next` returns, until it returns an empty one.
std::string md5(FunctionRef<Bytes()> next);
std::string crc32c_big_endian(FunctionRef<Bytes()> next);
// In base64, as the services' headers take it.
std::string checksum_of(const Spool& spool, Checksum kind, ByteRange range, Call& call);
// Empty unless `pem` is an RSA private key without a password.
std::optional<std::string> sign_rsa_sha256(std::string_view pem, std::string_view data);

std::string hex(std::string_view data);

}  // namespace headrace::net
