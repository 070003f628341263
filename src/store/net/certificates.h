#pragma once

#include <string>

namespace headrace::net {

// The certificate authorities that a server's certificate must lead to.
struct CaBundle {
  std::string file;
  std::string folder;

  // Only `bundle` if it is given; else what the environment names; else the system's.
  static CaBundle find(const std::string& bundle);
};

// Makes an OpenSSL SSL_CTX verify against `authorities`. The certificates are parsed once for the
// whole process: libcurl would hold a megabyte of them for each connection.
void apply_ca_bundle(const CaBundle& authorities, void* ssl_context);

}  // namespace headrace::net
