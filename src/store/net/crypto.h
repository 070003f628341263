// The checksums that services take with an upload, beside the hashes of base/crypto.h.
#pragma once

#include <string>
#include <string_view>

#include "base/crypto.h"
#include "store/spool.h"

namespace headrace::net {

enum class Checksum { crc32c, md5 };

// As md5(), it hashes the pieces that `next` returns, and gives raw bytes.
std::string crc32c_big_endian(FunctionRef<Bytes()> next);
// In base64, as the services' headers take it.
std::string checksum_of(const Spool& spool, Checksum kind, ByteRange range, Call& call);

std::string hex(std::string_view data);

}  // namespace headrace::net
