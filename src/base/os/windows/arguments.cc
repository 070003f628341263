#include "base/os/windows/arguments.h"

#include <algorithm>

#include "base/os/paths.h"
#include "base/os/windows/api.h"

namespace headrace::os {

std::vector<std::string> split_words(std::string_view line) {
  constexpr std::string_view kBlanks = " \t";
  std::vector<std::string> words;
  for (std::size_t at = line.find_first_not_of(kBlanks); at < line.size();
       at = line.find_first_not_of(kBlanks, at)) {
    std::string word;
    bool quoted = false;
    while (at < line.size() && (quoted || kBlanks.find(line[at]) == kBlanks.npos)) {
      if (line[at] == '\\' && !words.empty()) {
        const std::size_t count = std::min(line.find_first_not_of('\\', at), line.size()) - at;
        at += count;
        const bool escaping = line.substr(at).starts_with('"');
        word.append(escaping ? count / 2 : count, '\\');
        if (escaping && count % 2 == 1) word += line[at++];
      } else if (quoted && line.substr(at).starts_with(R"("")")) {
        word += '"';
        at += 2;
      } else if (line[at] == '"') {
        quoted = !quoted;
        ++at;
      } else {
        word += line[at++];
      }
    }
    words.push_back(std::move(word));
  }
  return words;
}

std::string join_words(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    if (!word.empty() && word.find_first_of(" \t\"") == std::string::npos) {
      line += word;
      continue;
    }
    line += '"';
    std::size_t backslashes = 0;
    for (const char letter : word) {
      if (letter == '"') line.append(backslashes + 1, '\\');
      backslashes = letter == '\\' ? backslashes + 1 : 0;
      line += letter;
    }
    line.append(backslashes, '\\') += '"';
  }
  return line;
}

// main() gets them in the user's code page, which cannot spell every name.
std::vector<std::string> command_line(int /*argc*/, const char* const* /*argv*/) {
  return split_words(to_utf8(::GetCommandLineW()));
}

}  // namespace headrace::os
