#pragma once

#include <span>
#include <string>
#include <string_view>

namespace headrace {

// The sentence " Did you mean 'NAME'?" for the name that `word` is a misspelling or a part of.
// Empty if none is near.
std::string did_you_mean(std::string_view word, std::span<const std::string_view> names);

}  // namespace headrace
