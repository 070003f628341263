#include "store/s3/xml.h"

#include <fmt/format.h>

#include "base/strings.h"

namespace headrace::s3 {

pugi::xml_node parse_xml(pugi::xml_document& document, std::string_view text,
                         std::string_view root) {
  // A slow reply is padded with spaces, even ahead of its declaration.
  text = trim(text);
  if (!document.load_buffer(text.data(), text.size(),
                            pugi::parse_default | pugi::parse_ws_pcdata_single,
                            pugi::encoding_utf8)) {
    return {};
  }
  const pugi::xml_node element = document.document_element();
  return element.name() == root ? element : pugi::xml_node();
}

std::string escape_xml(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code < ' ' || c == '&' || c == '<' || c == '>') {
      result += fmt::format("&#{};", static_cast<int>(code));
    } else {
      result += c;
    }
  }
  return result;
}

std::string read_error(net::Response& response, const std::vector<std::string>& secrets) {
  if (response.status == 0 || response.body.find("<Error") == std::string::npos) return {};
  pugi::xml_document document;
  pugi::xml_node error = parse_xml(document, response.body, "Error");
  if (!error) error = parse_xml(document, response.body, "ErrorResponse").child("Error");
  if (!error) return {};
  // Other elements quote the request, with its token.
  response.code = net::sanitise_server_text(error.child_value("Code"), secrets);
  response.problem = net::sanitise_server_text(error.child_value("Message"), secrets);
  if (response.ok()) response.status = 500;
  return error.child_value("Region");
}

}  // namespace headrace::s3
