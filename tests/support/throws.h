#pragma once

#include <gmock/gmock.h>

#include <string>

#include "headrace/error.h"

namespace headrace {

// Matches a callable that throws an Error of this kind whose message holds these words.
inline auto FailsWith(ErrorKind kind, const std::string& words) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::kind, kind),
                     testing::Property(&Error::what, testing::HasSubstr(words))));
}

}  // namespace headrace
