#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/stats.h"

namespace headrace::cli {

// Writes `text` to stdout, ending in a newline. Throws if it does not arrive.
void print(std::string_view text);

// Where --stats goes: a file, stdout for "-", or nowhere.
class StatsOutput {
 public:
  // Refuses a file that cannot be written, so that no long job ends in that error. Changes nothing.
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
  File held_;  // Closing a named pipe would tell its reader that nothing more comes.
};

}  // namespace headrace::cli
