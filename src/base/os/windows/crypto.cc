// With the system's Cryptography API: Next Generation.
#include "base/crypto.h"

#include <windows.h>

// After windows.h, whose types they use.
#include <bcrypt.h>
#include <wincrypt.h>

#include <memory>
#include <utility>

#include "base/fail.h"

namespace headrace {
namespace {

template <typename T, auto free>
using Owned = std::unique_ptr<T, decltype([](T* pointer) { free(pointer); })>;

// The system takes its inputs as mutable too.
BYTE* raw(std::string_view text) { return reinterpret_cast<BYTE*>(const_cast<char*>(text.data())); }

ULONG size_of(std::string_view text) {
  HEADRACE_ASSERT(std::in_range<ULONG>(text.size()));
  return static_cast<ULONG>(text.size());
}

void require(NTSTATUS status, std::string_view algorithm) {
  if (status < 0) fail(ErrorKind::unsupported, "Windows cannot compute {} here", algorithm);
}

// Opening one is slow, so each is kept for the life of the process.
struct Algorithm {
  Algorithm(std::string_view its_name, const wchar_t* id, std::size_t its_size, ULONG flags = 0)
      : name(its_name), size(its_size) {
    require(::BCryptOpenAlgorithmProvider(&handle, id, nullptr, flags), name);
  }

  std::string digest(std::string_view key, FunctionRef<Bytes()> next) const {
    BCRYPT_HASH_HANDLE hash = nullptr;
    require(::BCryptCreateHash(handle, &hash, nullptr, 0, raw(key), size_of(key), 0), name);
    const Owned<void, BCryptDestroyHash> owner(hash);
    for (auto piece = as_text(next()); !piece.empty(); piece = as_text(next()))
      require(::BCryptHashData(hash, raw(piece), size_of(piece), 0), name);
    std::string result(size, '\0');
    require(::BCryptFinishHash(hash, raw(result), size_of(result), 0), name);
    return result;
  }

  std::string_view name;
  std::size_t size;  // Of a digest.
  BCRYPT_ALG_HANDLE handle = nullptr;
};

// The DER bytes between the lines BEGIN and END that have this label. Empty if there are none.
std::string pem_block(std::string_view pem, std::string_view label) {
  const std::size_t start = pem.find(fmt::format("-----BEGIN {}-----", label));
  if (start == pem.npos) return {};
  pem.remove_prefix(start);
  std::string der(pem.size(), '\0');
  DWORD size = size_of(der);
  const BOOL done = ::CryptStringToBinaryA(pem.data(), size_of(pem), CRYPT_STRING_BASE64HEADER,
                                           raw(der), &size, nullptr, nullptr);
  return der.substr(0, done ? size : 0);
}

// A structure that the system has parsed from DER. `value` is null if that was not valid.
struct Decoded {
  Decoded(const char* type, const BYTE* der, DWORD der_size) {
    void* memory = nullptr;
    if (::CryptDecodeObjectEx(X509_ASN_ENCODING, type, der, der_size, CRYPT_DECODE_ALLOC_FLAG,
                              nullptr, static_cast<void*>(&memory), &size)) {
      value.reset(memory);
    }
  }

  Owned<void, LocalFree> value;
  DWORD size = 0;
};

// Takes PKCS #1, or PKCS #8, which wraps it.
Decoded rsa_key(std::string_view pem) {
  const std::string wrapped = pem_block(pem, "PRIVATE KEY");
  const Decoded info(PKCS_PRIVATE_KEY_INFO, raw(wrapped), size_of(wrapped));
  if (info.value) {
    const CRYPT_DER_BLOB& key = static_cast<CRYPT_PRIVATE_KEY_INFO*>(info.value.get())->PrivateKey;
    return {PKCS_RSA_PRIVATE_KEY, key.pbData, key.cbData};
  }
  const std::string bare = pem_block(pem, "RSA PRIVATE KEY");
  return {PKCS_RSA_PRIVATE_KEY, raw(bare), size_of(bare)};
}

}  // namespace

void start_crypto() {}

std::string sha256(std::string_view data) {
  static const Algorithm algorithm("SHA-256", BCRYPT_SHA256_ALGORITHM, 32);
  return algorithm.digest({}, [&] { return as_bytes(std::exchange(data, {})); });
}

std::string hmac_sha256(std::string_view key, std::string_view data) {
  static const Algorithm algorithm("HMAC", BCRYPT_SHA256_ALGORITHM, 32,
                                   BCRYPT_ALG_HANDLE_HMAC_FLAG);
  return algorithm.digest(key, [&] { return as_bytes(std::exchange(data, {})); });
}

std::string md5(FunctionRef<Bytes()> next) {
  static const Algorithm algorithm("MD5", BCRYPT_MD5_ALGORITHM, 16);
  return algorithm.digest({}, next);
}

std::optional<std::string> sign_rsa_sha256(std::string_view pem, std::string_view data) {
  static const Algorithm rsa("RSA", BCRYPT_RSA_ALGORITHM, 0);
  const Decoded blob = rsa_key(pem);
  BCRYPT_KEY_HANDLE key = nullptr;
  if (!blob.value ||
      ::BCryptImportKeyPair(rsa.handle, nullptr, LEGACY_RSAPRIVATE_BLOB, &key,
                            static_cast<BYTE*>(blob.value.get()), blob.size, 0) < 0) {
    return std::nullopt;
  }
  const Owned<void, BCryptDestroyKey> owner(key);
  const std::string digest = sha256(data);
  BCRYPT_PKCS1_PADDING_INFO padding = {BCRYPT_SHA256_ALGORITHM};
  // A signature is as long as the modulus, which is part of the key.
  std::string signature(blob.size, '\0');
  ULONG size = 0;
  require(::BCryptSignHash(key, &padding, raw(digest), size_of(digest), raw(signature),
                           size_of(signature), &size, BCRYPT_PAD_PKCS1),
          rsa.name);
  return signature.substr(0, size);
}

}  // namespace headrace
