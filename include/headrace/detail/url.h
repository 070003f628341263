// The rules for the text of a Location, for front ends that must look at it. None makes a request.
#pragma once

#include <string>

namespace headrace {

// In lower case, and with aliases resolved: "gs" for gcs:// and "s3" for s3a://. Empty for a local
// path, also if that is given as a file:// URL.
std::string url_scheme(const std::string& url);

// The same place, named so that it does not depend on the working folder or on a scheme's alias.
std::string absolute_url(const std::string& url);

// The absolute URL of what lies at a path such as "A/1" below it.
std::string url_below(const std::string& url, const std::string& path);

// Whether a copy to this place makes a .npy file, given Layout::format. Throws, as the copy would,
// for a format that cannot be written.
bool is_npy_destination(const std::string& url, const std::string& format);

// ".zip" or ".ozx" if the name ends so in any letter case, and a copy to it thus makes an archive.
// Otherwise empty.
std::string archive_extension(const std::string& url);

// As messages show it: a web address loses its user, password and query, which may be a signature.
std::string redact_url(const std::string& url);

}  // namespace headrace
