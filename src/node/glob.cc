#include "node/glob.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/natural_order.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/strings.h"
#include "format/open_node.h"
#include "headrace/loader.h"
#include "runtime/parallel_for.h"
#include "store/open_store.h"

namespace headrace {
namespace {

constexpr std::string_view kWildcards = "*?[";
// More listings in flight hide more of a bucket's latency, but each takes a thread.
constexpr std::size_t kMaxConcurrentListings = 16;

// Removes one UTF-8 character from the start of `text`, and returns it. Such strings sort as their
// code points do.
std::string_view take_character(std::string_view& text) {
  std::size_t size = 1;
  while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
  const std::string_view character = text.substr(0, size);
  text.remove_prefix(size);
  return character;
}

// Removes one element from the start of `pattern` (a character, ? or [...]), and returns whether it
// matches `character`.
bool take_match(std::string_view& pattern, std::string_view character) {
  const bool negated = pattern.starts_with("[!");
  const std::size_t close = pattern.starts_with('[') ? pattern.find(']', negated ? 3 : 2) : 0;
  if (close == 0 || close == std::string_view::npos) {
    const std::string_view wanted = take_character(pattern);
    return wanted == "?" || wanted == character;
  }
  std::string_view set = pattern.substr(0, close).substr(negated ? 2 : 1);
  pattern.remove_prefix(close + 1);
  while (!set.empty()) {
    const std::string_view first = take_character(set);
    std::string_view last = first;
    if (set.size() > 1 && set.front() == '-') {
      set.remove_prefix(1);
      last = take_character(set);
    }
    if (first <= character && character <= last) return !negated;
  }
  return negated;
}

class GlobExpander {
 public:
  GlobExpander(Store& root, Call& call) : root_(root), call_(call) {}

  // Returns the matching paths, relative to the root. The components after the last wildcard are
  // not checked, since they may lie inside a file, and a store that lacks them must not be dropped
  // silently.
  std::vector<std::string> expand(std::string_view pattern) {
    std::vector<std::string_view> parts = split(pattern, '/');
    std::erase(parts, "");
    std::vector<std::string> paths = {""};
    bool anywhere = false;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (parts[i] == "**") {
        add_folders_below(paths);
        anywhere = true;
      } else if (anywhere || parts[i].find_first_of(kWildcards) != std::string_view::npos) {
        paths = children(paths, parts[i], i + 1 < parts.size() ? Kinds::containers : Kinds::all);
        anywhere = false;
      } else {
        for (std::string& path : paths) {
          if (!path.empty()) path += '/';
          path += parts[i];
        }
      }
    }
    std::ranges::sort(paths, natural_less);
    paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
    return paths;
  }

 private:
  // Which entries may match. A container is a folder, or a file that may hold arrays.
  enum class Kinds { folders, containers, all };

  void add_folders_below(std::vector<std::string>& paths) {
    // Symbolic links may lead to the same folder again, even in a cycle. It counts under its first
    // name.
    std::set<std::string> seen;
    const auto seen_before = [&](const std::string& path) {
      const std::string name = root_.name(path);
      return !seen.insert(root_.folder() ? os::canonical(name) : name).second;
    };
    for (std::vector<std::string> level = std::exchange(paths, {}); !level.empty();) {
      std::ranges::sort(level, natural_less);
      std::vector<std::string> fresh;
      for (std::string& path : level) {
        if (!seen_before(path)) fresh.push_back(std::move(path));
      }
      paths.insert(paths.end(), fresh.begin(), fresh.end());
      level = children(fresh, "*", Kinds::folders);
    }
  }

  std::vector<std::string> children(const std::vector<std::string>& folders,
                                    std::string_view pattern, Kinds kinds) {
    std::vector<std::vector<std::string>> found(folders.size());
    parallel_for(folders.size(), kMaxConcurrentListings, call_, [&](std::size_t i) {
      const std::string folder = folders[i].empty() ? "" : folders[i] + "/";
      const std::string prefix =
          fmt::format("{}{}", folder, pattern.substr(0, pattern.find_first_of(kWildcards)));
      const auto visit = [&](const Entry& entry) {
        // An entry whose name is the pattern itself is the only match, even if it contains
        // brackets.
        if (pattern.find('*') == std::string_view::npos &&
            entry.key.substr(folder.size()) == pattern) {
          found[i] = {std::string(entry.key)};
          return false;
        }
        const bool wanted = entry.is_folder || kinds == Kinds::all ||
                            (kinds == Kinds::containers && has_container_extension(entry.key));
        if (wanted && glob_matches(pattern, entry.key.substr(folder.size()))) {
          found[i].emplace_back(entry.key);
        }
        return true;
      };
      if (!root_.list({.prefix = prefix, .recursive = false}, visit, call_)) {
        fail(ErrorKind::permission,
             "{}: cannot be listed. Give a list of the stores, not a pattern.",
             root_.name(folders[i]));
      }
    });
    std::vector<std::string> all;
    for (const auto& some : found) all.insert(all.end(), some.begin(), some.end());
    return all;
  }

  Store& root_;
  Call& call_;
};

}  // namespace

bool glob_matches(std::string_view pattern, std::string_view name) {
  if (name.starts_with('.') && !pattern.starts_with('.')) return false;
  // For backtracking: the pattern after the last star, and the text that it was last tried on.
  std::optional<std::pair<std::string_view, std::string_view>> retry;
  while (!name.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      retry = {pattern, name};
    } else if (pattern.empty() || !take_match(pattern, take_character(name))) {
      if (!retry) return false;
      take_character(retry->second);
      std::tie(pattern, name) = *retry;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

std::vector<Location> Loader::glob(const Location& pattern, const RunOptions& run) {
  Call call(run);
  std::vector<Location> found;
  for_each_match(pattern, call, [&](const Location& match) { found.push_back(match); });
  return found;
}

void for_each_match(const Location& pattern, Call& call, FunctionRef<void(const Location&)> visit) {
  const bool local = pattern.url.find("://") == std::string::npos;
  const std::string url = local ? os::with_slashes(pattern.url) : pattern.url;
  const std::string scheme = lowercase(url.substr(0, url.find("://")));
  const bool web = scheme == "http" || scheme == "https";
  // A web address has brackets and question marks of its own.
  const std::size_t wild =
      web ? url.substr(0, url.find('?')).find('*') : url.find_first_of(kWildcards);
  if (wild == std::string::npos || (!web && os::status(with_absolute_url(pattern).url))) {
    return visit(with_absolute_url(pattern));
  }
  const std::size_t slash = url.rfind('/', wild);
  const std::size_t start = slash == std::string::npos ? 0 : slash + 1;
  Location root = pattern;
  root.url = start == 0 ? "." : url.substr(0, start);
  root = with_absolute_url(std::move(root));
  const std::shared_ptr<Store> store = open_store(root);
  const std::string_view rest = std::string_view(url).substr(start);
  const auto paths = GlobExpander(*store, call).expand(rest);
  if (paths.empty()) fail(ErrorKind::not_found, "{}: matches nothing", store->name(rest));
  for (const std::string& path : paths) visit(location_below(root, path));
}

}  // namespace headrace
