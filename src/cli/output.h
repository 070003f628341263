// The results that a command writes to stdout or to the --stats file.
#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/stats.h"

namespace headrace::cli {

// Writes `text` to stdout, ending in a newline. Throws if that fails, except for a closed pipe.
void print(std::string_view text);

// Where --stats goes: a file, stdout for "-", or nowhere.
class StatsOutput {
 public:
  // Throws at once if the file cannot be written, so that a long job does not end in that error. It
  // leaves the file as it was.
  explicit StatsOutput(std::optional<std::string> path);

  bool is_stdout() const { return path_ == "-"; }
  void write(const Stats& stats) const { write_json(to_json(stats)); }
  void write_json(std::string_view text) const;

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  using File = std::unique_ptr<std::FILE, Closer>;

  std::optional<std::string> path_;
  // An existing file stays open, because closing a named pipe would signal its end to the reader.
  File held_;
};

}  // namespace headrace::cli
