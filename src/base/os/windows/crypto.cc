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

template <auto free>
struct Deleter {
  void operator()(void* pointer) const { free(pointer); }
};
template <typename T, auto free>
using Owned = std::unique_ptr<T, Deleter<free>>;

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

// The structure that the system parses from DER, or null if that is not valid.
template <typename T>
Owned<T, LocalFree> decode_der(const char* type, std::string_view der) {
  T* value = nullptr;
  DWORD size = 0;
  const BOOL done =
      ::CryptDecodeObjectEx(X509_ASN_ENCODING, type, raw(der), size_of(der),
                            CRYPT_DECODE_ALLOC_FLAG, nullptr, static_cast<void*>(&value), &size);
  return Owned<T, LocalFree>(done ? value : nullptr);
}

std::string bytes_in(const CRYPT_DATA_BLOB& blob) {
  return {blob.pbData, blob.pbData + blob.cbData};
}

// The contents of this member of a sequence, which is an octet string or an integer as `type` says.
// Empty if it is not.
std::string sequence_member(std::string_view der, DWORD index, const char* type) {
  const auto sequence = decode_der<CRYPT_SEQUENCE_OF_ANY>(X509_SEQUENCE_OF_ANY, der);
  if (!sequence || index >= sequence->cValue) return {};
  const auto contents = decode_der<CRYPT_DATA_BLOB>(type, bytes_in(sequence->rgValue[index]));
  return contents ? bytes_in(*contents) : "";
}

// Converts PKCS #1, or PKCS #8, which wraps it, to a BCRYPT_RSAPRIVATE_BLOB. Windows has calls that
// do more of this, but Wine lacks them, so they could not be tested.
std::string rsa_key_blob(std::string_view pem) {
  std::string key = sequence_member(pem_block(pem, "PRIVATE KEY"), 2, X509_OCTET_STRING);
  if (key.empty()) key = pem_block(pem, "RSA PRIVATE KEY");
  const auto big_endian = [&](DWORD index) {
    const std::string number = sequence_member(key, index, X509_MULTI_BYTE_UINT);
    return std::string(number.rbegin(), number.rend());
  };
  const std::string modulus = big_endian(1);
  const std::string exponent = big_endian(2);
  const std::string prime1 = big_endian(4);
  const std::string prime2 = big_endian(5);
  if (modulus.empty() || exponent.empty() || prime1.empty() || prime2.empty()) return {};
  const BCRYPT_RSAKEY_BLOB header = {BCRYPT_RSAPRIVATE_MAGIC, 8 * size_of(modulus),
                                     size_of(exponent),       size_of(modulus),
                                     size_of(prime1),         size_of(prime2)};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + exponent + modulus +
         prime1 + prime2;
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
  const std::string blob = rsa_key_blob(pem);
  BCRYPT_KEY_HANDLE key = nullptr;
  if (blob.empty() || ::BCryptImportKeyPair(rsa.handle, nullptr, BCRYPT_RSAPRIVATE_BLOB, &key,
                                            raw(blob), size_of(blob), 0) < 0) {
    return std::nullopt;
  }
  const Owned<void, BCryptDestroyKey> owner(key);
  const std::string digest = sha256(data);
  BCRYPT_PKCS1_PADDING_INFO padding = {BCRYPT_SHA256_ALGORITHM};
  // A signature is as long as the modulus, which is part of the key.
  std::string signature(blob.size(), '\0');
  ULONG size = 0;
  require(::BCryptSignHash(key, &padding, raw(digest), size_of(digest), raw(signature),
                           size_of(signature), &size, BCRYPT_PAD_PKCS1),
          rsa.name);
  return signature.substr(0, size);
}

}  // namespace headrace
