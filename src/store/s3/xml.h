// The XML that AWS services speak.
#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "store/net/message.h"

namespace headrace::s3 {

// The root element, or a null node if the text is malformed or the root has another name.
pugi::xml_node parse_xml(pugi::xml_document& document, std::string_view text,
                         std::string_view root);

std::string escape_xml(std::string_view text);

// If the body is an error, which it may be even under status 200, sets the response's code and
// problem, without any of `secrets`. Returns the region that the error names, if any.
std::string read_error(net::Response& response, const std::vector<std::string>& secrets);

}  // namespace headrace::s3
