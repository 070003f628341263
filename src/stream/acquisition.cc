#include "stream/acquisition.h"

#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "format/document.h"
#include "meaning/meaning.h"
#include "node/stream_files.h"
#include "stream/position_groups.h"

namespace headrace::streaming {
namespace {

constexpr int kAcquisitionVersion = 1;

std::vector<std::string> names_in(const Json& json, const char* key) {
  const Json& list = member(json, key);
  if (!list.is_array()) fail(ErrorKind::damaged, "{} is not a list", key);
  std::vector<std::string> names;
  for (const Json& name : list) names.push_back(as_string(name, key));
  return names;
}

Acquisition parse_acquisition(const std::string& text) {
  const Json json = parse_json(text);
  const auto number = [&](const char* key) { return as_integer(member(json, key), key); };
  if (number("headrace_acquisition") != kAcquisitionVersion)
    fail(ErrorKind::unsupported, "was written by a later version of headrace. Use that one.");
  if (number("frame_axes") < 0 || number("frame_axes") >= kMaxRank)
    fail(ErrorKind::damaged, "frame_axes is out of range");
  Acquisition acquisition = {.frame_axes = static_cast<int>(number("frame_axes")),
                             .dims = names_in(json, "dims"),
                             .positions = names_in(json, "positions"),
                             .grows = member(json, "grows") == true};
  check_position_names(acquisition.positions);
  return acquisition;
}

}  // namespace

std::optional<Acquisition> read_acquisition(Store& root, Call& call) {
  const Document document = read_document(root, kAcquisitionKey, call);
  if (!document) return std::nullopt;
  return with_document_context(root, kAcquisitionKey,
                               [&] { return parse_acquisition(document.text); });
}

void write_acquisition(Store& root, const Acquisition& acquisition, bool sync, Call& call) {
  const Json json = {{"headrace_acquisition", kAcquisitionVersion},
                     {"frame_axes", acquisition.frame_axes},
                     {"dims", acquisition.dims},
                     {"positions", acquisition.positions},
                     {"grows", acquisition.grows}};
  if (!write_document(root, kAcquisitionKey, document_text(json), Expect::anything(),
                      {.durable = sync}, call)) {
    fail(ErrorKind::changed, "{}: someone else is writing it", root.name(kAcquisitionKey));
  }
}

DimensionNames split_axis_letters(DimensionNames dims, std::size_t rank) {
  if (dims.size() != 1 || dims.front().value_or("").size() != rank) return dims;
  DimensionNames letters;
  for (const char letter : dims.front().value_or("")) {
    if (std::isalpha(static_cast<unsigned char>(letter)) == 0) return dims;
    letters.emplace_back(std::string(1, letter));
  }
  return letters;
}

std::string image_axis_name(const std::string& given) {
  const std::string name = lowercase(given);
  if (name == kPositionAxis || name == "position") return kPositionAxis;
  // The samples of a colour camera's pixel.
  return name == "s" ? "c" : normalize_axis_name(given);
}

}  // namespace headrace::streaming
