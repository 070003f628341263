#include "store/open_store.h"

#include "base/fail.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/strings.h"
#include "headrace/detail/typed_input.h"
#include "headrace/detail/url.h"
#include "store/external_store.h"
#include "store/file_store.h"
#include "store/gcs/gcs_store.h"
#include "store/http/http_store.h"
#include "store/memory_store.h"
#include "store/net/url.h"
#include "store/s3/s3_store.h"

namespace headrace {
namespace {

struct Url {
  bool is_local() const { return scheme.empty() || scheme == "file"; }
  bool is_web() const { return scheme == "http" || scheme == "https"; }

  std::string scheme;  // Empty for a plain path. Never an alias.
  std::string rest;
  bool aliased = false;  // The scheme was given as fsspec or Hadoop spells it.
};

Url split_url(const std::string& url) {
  const std::size_t end = url.find("://");
  const std::string scheme = lowercase(url.substr(0, end));
  // One letter would be a Windows drive.
  if (end == std::string::npos || end < 2 ||
      scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+") != std::string::npos) {
    return {"", url};
  }
  std::string rest = url.substr(end + 3);
  if (scheme == "gcs") return {"gs", std::move(rest), true};
  if (scheme == "s3a") return {"s3", std::move(rest), true};
  return {scheme, std::move(rest)};
}

std::string local_path(const Url& url) {
  std::string path = url.rest;
  if (url.scheme == "file") {
    if (path.starts_with("localhost/")) path.erase(0, path.find('/'));
    path = os::path_of_file_url(percent_decode(path));
  }
  if (path.empty()) fail(ErrorKind::invalid_argument, "the location is empty");
  if (path.find('\0') != std::string::npos) {
    fail(ErrorKind::invalid_argument, "a path cannot hold a NUL character");
  }
  return expand_home(std::move(path));
}

void refuse_options(const Location& location) {
  if (location.options.empty()) return;
  fail(ErrorKind::invalid_argument, "{}: is not remote, so it takes no storage option such as '{}'",
       location.url, location.options.begin()->first);
}

// Otherwise such a URL would be taken for a path. The message leaves it out, since any of its parts
// may hold a secret.
void refuse_chained(std::string_view url) {
  for (const char* step : {"|zip:", "|zarr:", "|zarr2:", "|zarr3:", "|icechunk:", "|ocdbt:"}) {
    if (url.find(step) == std::string_view::npos) continue;
    fail(ErrorKind::unsupported,
         "a URL pipeline, as with '{}', is not supported. Name what is in a zip file by a path, as "
         "in a.zip/b. For the rest, in Python, open it with zarr-python and give the result.",
         step);
  }
  // fsspec's form: "simplecache::s3://a", or "zip://a::s3://b".
  const std::size_t link = url.find("::");
  if (link == std::string_view::npos) return;
  const auto has_scheme = [](std::string_view part) {
    return !split_url(std::string(part)).scheme.empty();
  };
  const std::string_view first = url.substr(0, link);
  if (has_scheme(url.substr(url.rfind("::") + 2)) || first.ends_with("://") || first == "zip" ||
      (first.ends_with("cache") && first.find('/') == std::string_view::npos)) {
    fail(ErrorKind::unsupported,
         "a chained URL, with '::', is not supported. Name what is in a zip file by a path, as in "
         "a.zip/b. For the rest, in Python, give zarr.storage.FsspecStore.from_url(URL).");
  }
}

bool lies_within(const std::string& path, const std::string& root) {
  const std::string inner = path + '/';
  const std::string outer = root.ends_with('/') ? root : root + '/';
  if (!split_url(root).scheme.empty()) return inner.starts_with(outer);
  return os::folded(inner).starts_with(os::folded(outer));
}

// Whether a symbolic link below `folder` points into `root`. It follows at most one link on any
// path down, so a cycle cannot trap it.
bool contains_link_into(const std::string& folder, const std::string& root, bool follow) {
  bool found = false;
  os::list_folder(folder, /*with_status=*/false, [&](const os::FolderEntry& entry) {
    const std::string path = fmt::format("{}/{}", folder, entry.name);
    const bool descend = entry.status.type == os::FileType::folder && (follow || !entry.is_link);
    found = (entry.is_link && lies_within(os::canonical(path), root)) ||
            (descend && contains_link_into(path, root, follow && !entry.is_link));
    return !found;
  });
  return found;
}

}  // namespace

std::string url_scheme(const std::string& url) {
  const Url parts = split_url(url);
  return parts.is_local() ? "" : parts.scheme;
}

std::string absolute_url(const std::string& url) {
  const Url parts = split_url(url);
  refuse_chained(url);
  if (parts.is_local()) return os::absolute(local_path(parts));
  return parts.aliased ? fmt::format("{}://{}", parts.scheme, parts.rest) : url;
}

std::string url_below(const std::string& url, const std::string& path) {
  return location_below(url, path).url;
}

std::string redact_url(const std::string& url) {
  const Url parts = split_url(url);
  if (!parts.is_web()) return url;
  // In a malformed address, any part may be the password.
  const auto parsed = net::parse_url(url);
  return parsed ? parsed->origin + parsed->path : parts.scheme + "://";
}

std::shared_ptr<Store> open_store(const Location& location) {
  const Url url = split_url(location.url);
  if (url.scheme == "store" && location.store) return open_external_store(url.rest, location);
  refuse_chained(location.url);
  if (url.is_local()) {
    refuse_options(location);
    return open_file_store(local_path(url));
  }
  if (url.scheme == "memory") {
    refuse_options(location);
    return open_memory_store(url.rest);
  }
  if (url.is_web()) return open_http_store(location);
  if (url.scheme == "s3") return open_s3_store(url.rest, location);
  if (url.scheme == "gs") return open_gcs_store(url.rest, location);
  fail(ErrorKind::unsupported,
       "{}:// locations are not supported. In Python, give a zarr Store in its place, such as "
       "zarr.storage.FsspecStore.from_url(URL).",
       url.scheme);
}

Location with_absolute_url(Location location) {
  location.url = absolute_url(location.url);
  return location;
}

std::optional<Parent> parent_of(const Location& location) {
  Parent parent = {with_absolute_url(location), ""};
  const Url url = split_url(parent.location.url);
  if (url.scheme.empty()) {
    parent.location.url = os::parent(url.rest);
    parent.name = url.rest.substr(url.rest.rfind('/') + 1);
    return parent.location.url.empty() ? std::nullopt : std::optional(parent);
  }
  const bool web = url.is_web();
  std::string_view path = url.rest;
  const std::string_view query =
      path.substr(web ? std::min(path.find_first_of("?#"), path.size()) : path.size());
  path.remove_suffix(query.size());
  while (path.ends_with('/')) path.remove_suffix(1);
  const std::size_t slash = path.rfind('/');
  if (path.empty() || (slash == std::string_view::npos && url.scheme != "memory"))
    return std::nullopt;
  parent.name = web ? percent_decode(path.substr(slash + 1)) : std::string(path.substr(slash + 1));
  const std::string_view above = path.substr(0, slash == std::string_view::npos ? 0 : slash);
  parent.location.url = fmt::format("{}://{}{}", url.scheme, above, query);
  return parent;
}

Location location_below(const Location& location, std::string_view path) {
  Location below = with_absolute_url(location);
  if (path.empty()) return below;
  std::string& url = below.url;
  const Url parts = split_url(url);
  if (parts.is_local()) check_file_key(url, path);
  const bool web = parts.is_web();
  const std::size_t end = web ? std::min(url.find_first_of("?#"), url.size()) : url.size();
  url.insert(end, fmt::format("{}{}", url[end - 1] == '/' ? "" : "/",
                              web ? net::percent_encode(path, "/") : std::string(path)));
  return below;
}

std::string identity_of(const PinnedFile& file) {
  if (file.store()->folder()) return os::canonical(file.name());
  std::string above = file.store()->identity();
  if (file.key().empty()) return above;
  return fmt::format("{}{}{}", above, above.ends_with('/') ? "" : "/", file.key());
}

bool overlap(const Store& a, const Store& b) {
  const std::string first = a.identity();
  const std::string second = b.identity();
  return lies_within(first, second) || lies_within(second, first);
}

bool links_into(const Store& source, const Store& target) {
  // A store inside a local file has no folder, but its name is a path.
  const std::string source_path = source.folder().value_or(source.name());
  if (!split_url(source_path).scheme.empty() || !target.folder()) return false;
  const std::string root = target.identity();
  for (std::string path = source_path; !path.empty(); path = os::parent(path)) {
    // A path that enters the target and leaves by ".." needs nothing in it.
    if (source_path.find("/..", path.size()) != std::string::npos) break;
    if (lies_within(os::canonical(path), root)) return true;
  }
  return source.folder() && contains_link_into(source_path, root, /*follow=*/true);
}

}  // namespace headrace
