// Whom TLS connections trust. openssl/certificates.cc and windows/certificates.cc have the parts
// that depend on libcurl's TLS library.
#pragma once

#include <curl/curl.h>

#include <string>

namespace headrace::net {

// The certificate authorities to trust: a PEM file and a folder, either of which may be empty.
struct CaBundle {
  std::string file;
  std::string folder;

  // Only the file `bundle`, unless that is empty. Otherwise those that the environment names, or
  // else the system's.
  static CaBundle find(const std::string& bundle);
};

// The system's PEM file. Empty on Windows, where an empty `file` stands for its certificate store.
std::string system_ca_file();

// Makes a transfer verify servers and proxies against `authorities`. Their file is read once for
// the whole process: libcurl would hold a megabyte of certificates for each connection.
void apply_ca_bundle(const CaBundle& authorities, CURL* easy);

}  // namespace headrace::net
