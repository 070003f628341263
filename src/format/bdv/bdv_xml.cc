#include "format/bdv/bdv_xml.h"

#include <pugixml.hpp>
#include <sstream>
#include <vector>

#include "base/fail.h"
#include "base/strings.h"

namespace headrace {
namespace {

std::string text_in(pugi::xml_node node, const char* name) {
  return std::string(trim(node.child_value(name)));
}

// Empty unless there are `count` numbers.
std::vector<double> numbers_in_text(const std::string& text, std::size_t count) {
  std::vector<double> numbers;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (const auto number = parse_number(word)) numbers.push_back(*number);
  }
  return numbers.size() == count ? numbers : std::vector<double>();
}

// A channel is often named by its number, which says nothing.
std::string channel_name(pugi::xml_node setups, pugi::xml_node setup) {
  const std::string id = text_in(setup.child("attributes"), "channel");
  for (const pugi::xml_node entry :
       setups.find_child_by_attribute("Attributes", "name", "channel")) {
    if (text_in(entry, "id") == id && text_in(entry, "name") != id) return text_in(entry, "name");
  }
  const std::string name = text_in(setup, "name");
  return parse_integer(name) ? "" : name;
}

BdvSetup parse_setup(pugi::xml_node setups, pugi::xml_node node) {
  BdvSetup setup = {channel_name(setups, node), text_in(node, "size")};
  for (const pugi::xml_node attribute : node.child("attributes")) {
    const std::string_view name = attribute.name();
    if (name == "tile" || name == "angle" || name == "illumination")
      setup.view += fmt::format(" {}={}", name, trim(attribute.child_value()));
  }
  const std::vector<double> size = numbers_in_text(text_in(node.child("voxelSize"), "size"), 3);
  if (!size.empty() && size[0] > 0 && size[1] > 0 && size[2] > 0) {
    setup.voxel_size = {size[0], size[1], size[2]};
    setup.unit = text_in(node.child("voxelSize"), "unit");
  }
  return setup;
}

// Each transform is three rows of four numbers, and the last one is applied first. They lead to a
// space whose unit is often one voxel, so the result is scaled back to that of the voxel size.
std::optional<std::array<double, 3>> origin_of(pugi::xml_node registration,
                                               const std::array<double, 3>& voxel_size) {
  std::array<double, 3> scale = {1, 1, 1};
  std::array<double, 3> origin = {};
  for (const pugi::xml_node transform : registration.children("ViewTransform")) {
    const std::vector<double> matrix = numbers_in_text(text_in(transform, "affine"), 12);
    if (matrix.empty()) return std::nullopt;
    for (std::size_t row = 0; row < 3; ++row) {
      for (std::size_t column = 0; column < 3; ++column) {
        const double entry = matrix[4 * row + column];
        if (row == column ? entry <= 0 : entry != 0) return std::nullopt;
      }
      origin[row] += scale[row] * matrix[4 * row + 3];
      scale[row] *= matrix[5 * row];
    }
  }
  for (std::size_t row = 0; row < 3; ++row) origin[row] *= voxel_size[row] / scale[row];
  return origin;
}

}  // namespace

bool is_bdv_xml(std::string_view start) {
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  return trim(start).starts_with('<') && start.find("<SpimData") != std::string_view::npos;
}

BdvDescription parse_bdv_xml(std::string_view xml) {
  pugi::xml_document document;
  if (const auto parsed = document.load_buffer(xml.data(), xml.size()); !parsed)
    fail(ErrorKind::damaged, "is not XML ({})", parsed.description());
  const pugi::xml_node root = document.child("SpimData");
  const pugi::xml_node loader = root.child("SequenceDescription").child("ImageLoader");
  BdvDescription description = {loader.attribute("format").value(),
                                std::string(trim(loader.first_child().child_value()))};
  if (loader.child("hdf5")) description.container = text_in(loader, "hdf5");

  const pugi::xml_node setups = root.child("SequenceDescription").child("ViewSetups");
  for (const pugi::xml_node node : setups.children("ViewSetup")) {
    const auto id = parse_integer(text_in(node, "id"));
    if (!id) fail(ErrorKind::damaged, "has a ViewSetup without an id");
    description.setups[*id] = parse_setup(setups, node);
  }
  // The first time point places a setup.
  std::map<std::int64_t, pugi::xml_node> registrations;
  for (const pugi::xml_node node : root.child("ViewRegistrations").children("ViewRegistration"))
    registrations.emplace(node.attribute("setup").as_llong(), node);
  for (auto& [id, setup] : description.setups) {
    if (setup.voxel_size) setup.origin = origin_of(registrations[id], *setup.voxel_size);
  }
  return description;
}

}  // namespace headrace
