#pragma once

#include <stdexcept>
#include <string>

namespace headrace {

// What every operation throws. The message names the object, the cause and the remedy.
enum class ErrorKind {
  invalid_argument,  // The request makes no sense, whatever is stored.
  out_of_range,      // An index or a region lies outside the array.
  not_found,
  already_exists,
  permission,
  damaged,      // Stored metadata or data breaks its format.
  unsupported,  // Valid, but beyond this version.
  memory,       // The job does not fit its memory limit.
  io,           // The disk, the network or the service failed.
  changed,      // Someone else changed an object that the job depends on.
  unfinished,   // The location holds a copy that has not ended.
  interrupted,
  overflow,  // A value does not fit the type to which it is converted.
};

// What every operation throws. The message names the object, the cause and the way out.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, int system_code = 0)
      : std::runtime_error(message), kind_(kind), system_code_(system_code) {}

  ErrorKind kind() const { return kind_; }
  // The errno value behind the error, or 0.
  int system_code() const { return system_code_; }

 private:
  ErrorKind kind_;
  int system_code_;
};

}  // namespace headrace
