#pragma once

#include <memory>
#include <string>

namespace headrace {

class TraceFile;

// A call with RunOptions::trace starts that file afresh. While a Trace of the same path lives, all
// such calls go into one timeline instead.
class Trace {
 public:
  // Empties the file, or throws if it cannot be written.
  explicit Trace(const std::string& path);

 private:
  std::shared_ptr<TraceFile> file_;
};

}  // namespace headrace
