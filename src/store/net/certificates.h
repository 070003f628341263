#pragma once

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

// Makes an OpenSSL SSL_CTX verify against `authorities`. The certificates are parsed once for the
// whole process: libcurl would hold a megabyte of them for each connection.
void apply_ca_bundle(const CaBundle& authorities, void* ssl_context);

}  // namespace headrace::net
