#include "format/tiff/ome_xml.h"

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>
#include <set>
#include <sstream>

#include "base/strings.h"
#include "base/utf8.h"

namespace headrace::tiff {
namespace {

using Node = pugi::xml_node;

// Writers give the namespaces any prefix, or none.
bool is(Node node, std::string_view name) {
  const std::string_view own = node.name();
  return own.substr(own.find(':') + 1) == name;
}

std::vector<Node> children(Node parent, std::string_view name) {
  std::vector<Node> found;
  for (const Node node : parent.children()) {
    if (is(node, name)) found.push_back(node);
  }
  return found;
}

Node child(Node parent, std::string_view name) {
  return parent.find_child([&](Node node) { return is(node, name); });
}

std::string_view text(Node node, const std::string& attribute) {
  return trim(node.attribute(attribute.c_str()).value());
}

std::optional<std::int64_t> integer_attribute(Node node, const std::string& attribute) {
  const std::string_view value = text(node, attribute);
  if (value.empty()) return std::nullopt;
  const std::optional<std::int64_t> number = parse_integer(value);
  if (!number || *number < 0 || *number > UINT32_MAX) {
    fail(ErrorKind::damaged, "its {} is '{:.40}'", attribute, value);
  }
  return number;
}

std::int64_t size_of(Node pixels, char axis) {
  const std::int64_t size = integer_attribute(pixels, std::string("Size") + axis).value_or(0);
  if (size == 0) fail(ErrorKind::damaged, "its Size{} is missing or zero", axis);
  return size;
}

// Tells which references mean the file that is being read. Its UUID survives a renaming, so that is
// preferred. But some writers give one UUID to all of their files, and then the name decides.
class SelfReferences {
 public:
  SelfReferences(const std::vector<Node>& images, std::string name, std::string uuid)
      : name_(std::move(name)), uuid_(std::move(uuid)) {
    std::set<std::string_view> names;
    for (const Node image : images) {
      for (const Node data : children(child(image, "Pixels"), "TiffData")) {
        const Node reference = child(data, "UUID");
        const std::string_view file = text(reference, "FileName");
        if (!file.empty() && (uuid_.empty() || has_uuid(reference))) names.insert(file);
      }
    }
    if (names.size() == 1) name_ = *names.begin();
  }

  std::optional<std::string> other_file(Node data) const {
    const Node reference = child(data, "UUID");
    std::string_view file = text(reference, "FileName");
    if (file.empty() ? !reference || uuid_.empty() || has_uuid(reference) : file == name_) {
      return std::nullopt;
    }
    while (file.starts_with("./")) file.remove_prefix(2);
    return std::string(file);
  }

 private:
  bool has_uuid(Node reference) const { return trim(reference.child_value()) == uuid_; }

  std::string name_;
  std::string uuid_;
};

std::int64_t modulo_extent(Node along) {
  if (!along.attribute("Start")) return std::ssize(children(along, "Label"));
  const double steps = (along.attribute("End").as_double() - along.attribute("Start").as_double()) /
                       along.attribute("Step").as_double(1);
  return steps >= 0 && steps < kMaxPages ? std::llround(steps) + 1 : 0;
}

// The Modulo elements of a document, by the IDs of their annotations.
using ModuloElements = std::map<std::string_view, Node>;

ModuloElements modulo_elements(Node root) {
  ModuloElements elements;
  for (const Node node : child(root, "StructuredAnnotations").children()) {
    if (!text(node, "Namespace").ends_with("modulo")) continue;
    elements.emplace(text(node, "ID"), child(child(node, "Value"), "Modulo"));
  }
  return elements;
}

std::vector<Modulo> modulos_of(Node image, const ModuloElements& elements) {
  constexpr std::array<std::pair<std::string_view, char>, 5> kLetters = {
      {{"angle", 'A'}, {"phase", 'P'}, {"tile", 'R'}, {"lifetime", 'H'}, {"lambda", 'E'}}};
  Node element;
  for (const Node reference : children(image, "AnnotationRef")) {
    const auto found = elements.find(text(reference, "ID"));
    if (!element && found != elements.end()) element = found->second;
  }
  std::vector<Modulo> modulos;
  for (const char axis : {'Z', 'C', 'T'}) {
    const Node along = child(element, std::string("ModuloAlong") + axis);
    if (!along) continue;
    Modulo modulo = {axis, 'Q', modulo_extent(along)};
    for (const auto& [type, letter] : kLetters) {
      if (text(along, "Type") == type) modulo.letter = letter;
    }
    modulos.push_back(modulo);
  }
  return modulos;
}

// Reads the attribute `key` and its unit. Positions without a unit date from when the schema had
// none and writers used micrometres. One that is stated to be in a reference frame has no length.
std::optional<Quantity> quantity(Node node, const std::string& key, std::string_view fallback) {
  const std::optional<double> value = parse_number(text(node, key));
  const std::string_view unit = text(node, key + "Unit");
  if (!value || unit == "reference frame") return std::nullopt;
  return Quantity{*value, std::string(unit.empty() ? fallback : unit)};
}

// Returns the Plane elements along Z or T, at index zero of the other axes, by their index.
std::map<std::int64_t, Node> planes_along(Node pixels, char axis) {
  std::map<std::int64_t, Node> planes;
  for (const Node plane : children(pixels, "Plane")) {
    const auto index = [&](char letter) {
      return plane.attribute((std::string("The") + letter).c_str()).as_uint();
    };
    if (index('C') == 0 && index(axis == 'Z' ? 'T' : 'Z') == 0) planes.emplace(index(axis), plane);
  }
  return planes;
}

// Returns the mean step of the planes' attribute `key`, if they are about evenly spaced.
std::optional<Quantity> step_between(const std::map<std::int64_t, Node>& planes,
                                     const std::string& key, std::string_view unit) {
  // How far a plane may lie from its place on an even grid, in steps. It allows for jitter.
  constexpr double kTolerance = 0.25;
  if (planes.size() < 2 || planes.begin()->first != 0) return std::nullopt;
  const auto first = quantity(planes.begin()->second, key, unit);
  const auto last = quantity(planes.rbegin()->second, key, unit);
  if (!first || !last) return std::nullopt;
  const double step = (last->value - first->value) / static_cast<double>(planes.rbegin()->first);
  for (const auto& [index, plane] : planes) {
    const auto own = quantity(plane, key, unit);
    const double expected = first->value + static_cast<double>(index) * step;
    if (!own || own->unit != first->unit ||
        !(std::abs(own->value - expected) < kTolerance * std::abs(step))) {
      return std::nullopt;
    }
  }
  return Quantity{std::abs(step), first->unit};
}

// The colour in which light of this wavelength is usually shown.
std::string emission_color(Node channel) {
  const std::optional<Quantity> light = quantity(channel, "EmissionWavelength", "nm");
  const std::map<std::string_view, double> scales = {
      {"nm", 1}, {"\xC2\xB5m", 1e3}, {"\xC3\x85", 0.1}, {"m", 1e9}};
  if (!light || light->value <= 0 || !scales.contains(light->unit)) return {};
  const double nanometres = light->value * scales.at(light->unit);
  if (nanometres < 500) return "0000FF";
  if (nanometres < 560) return "00FF00";
  return nanometres < 600 ? "FF8000" : "FF0000";
}

std::vector<ChannelStyle> channels_of(Node pixels) {
  const std::vector<Node> nodes = children(pixels, "Channel");
  // White is the schema's default, which some writers spell out for every channel.
  const auto is_white = [](Node node) { return text(node, "Color") == "-1"; };
  const bool by_default = nodes.size() > 1 && std::ranges::all_of(nodes, is_white);
  std::vector<ChannelStyle> channels;
  for (const Node node : nodes) {
    const std::optional<std::int64_t> rgba = parse_integer(text(node, "Color"));
    channels.push_back({std::string(text(node, text(node, "Name").empty() ? "Fluor" : "Name")),
                        rgba && !by_default ? hex_color(static_cast<std::uint64_t>(*rgba) >> 8)
                                            : emission_color(node)});
  }
  return channels;
}

Annotation annotation_of(Node image, Node pixels) {
  Annotation annotation = {.name = std::string(text(image, "Name")),
                           .channels = channels_of(pixels)};
  const auto add_step = [&](char axis, const std::optional<Quantity>& step) {
    if (step && step->value > 0) annotation.steps.emplace(axis, *step);
  };
  const std::map<std::int64_t, Node> slices = planes_along(pixels, 'Z');
  const Node first = slices.contains(0) ? slices.at(0) : Node();
  for (const char axis : {'Z', 'Y', 'X'}) {
    add_step(axis, quantity(pixels, std::string("PhysicalSize") + axis, "um"));
    auto origin = quantity(first, std::string("Position") + axis, "um");
    if (!origin) origin = quantity(child(image, "StageLabel"), {axis}, "um");
    if (origin) annotation.origins[axis] = *origin;
  }
  add_step('Z', step_between(slices, "PositionZ", "um"));
  add_step('T', quantity(pixels, "TimeIncrement", "s"));
  add_step('T', step_between(planes_along(pixels, 'T'), "DeltaT", "s"));
  return annotation;
}

OmeImage parse_image(Node node, const ModuloElements& modulos, const SelfReferences& self) {
  const Node pixels = child(node, "Pixels");
  const std::string_view order = text(pixels, "DimensionOrder");
  if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT"))) {
    fail(ErrorKind::damaged, "its DimensionOrder is '{:.40}'", order);
  }
  OmeImage image = {
      .height = size_of(pixels, 'Y'),
      .width = size_of(pixels, 'X'),
      .type = lowercase(text(pixels, pixels.attribute("Type") ? "Type" : "PixelType")),
      .modulos = modulos_of(node, modulos),
      .annotation = annotation_of(node, pixels)};
  for (std::size_t at = 4; at >= 2; --at) image.axes.add(order[at], size_of(pixels, order[at]));
  for (const Node element : children(pixels, "TiffData")) {
    const std::optional<std::int64_t> page = integer_attribute(element, "IFD");
    TiffData data = {.page = page.value_or(0),
                     .count = integer_attribute(
                         element, element.attribute("PlaneCount") ? "PlaneCount" : "NumPlanes"),
                     .file = self.other_file(element)};
    if (page && !data.count) data.count = 1;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      data.first[axis] =
          integer_attribute(element, std::string("First") + image.axes.letters[axis]).value_or(0);
    }
    if (data.count != 0) image.data.push_back(std::move(data));
  }
  return image;
}

bool has_tiff_data(Node image) { return !child(child(image, "Pixels"), "TiffData").empty(); }

Node load_xml(std::string_view xml, pugi::xml_document& tree) {
  const auto parsed =
      tree.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!parsed) fail(ErrorKind::damaged, "it is not XML ({})", parsed.description());
  return tree.document_element();
}

}  // namespace

OmeDocument parse_ome(std::string_view xml, const OmeIdentity& self) {
  pugi::xml_document tree;
  const Node root = load_xml(xml, tree);
  OmeDocument document = {.uuid = std::string(text(root, "UUID"))};
  if (const Node pointer = child(root, "BinaryOnly")) {
    document.metadata_file = text(pointer, "MetadataFile");
    return document;
  }
  std::vector<Node> images = children(root, "Image");
  std::erase_if(images, [](Node image) { return !has_tiff_data(image); });
  if (images.empty()) fail(ErrorKind::damaged, "no image in it has TiffData");
  const SelfReferences own(images, self.name, self.uuid.value_or(document.uuid));
  const ModuloElements modulos = modulo_elements(root);
  for (const Node image : images) {
    try {
      document.images.push_back(parse_image(image, modulos, own));
    } catch (const Error& error) {
      document.images.push_back({.fault = error.what()});
    }
  }
  return document;
}

std::string metadata_only(std::string_view xml, const ImageSet::Numbers& indices) {
  pugi::xml_document tree;
  Node root = load_xml(utf8_or_latin1(xml), tree);
  std::set<std::string, std::less<>> removed;
  std::int64_t index = 0;
  for (const Node image : children(root, "Image")) {
    if (!has_tiff_data(image) || !std::ranges::binary_search(indices, index++)) {
      removed.emplace(text(image, "ID"));
      root.remove_child(image);
      continue;
    }
    Node pixels = child(image, "Pixels");
    const std::vector<Node> data = children(pixels, "TiffData");
    const std::string tag = data.front().name();
    const std::string prefix = tag.substr(0, tag.find(':') + 1);
    pixels.insert_child_before((prefix + "MetadataOnly").c_str(), data.front());
    for (const Node element : data) pixels.remove_child(element);
    pixels.attribute("DimensionOrder").set_value("XYZCT");
  }
  // Plates, datasets and folders refer to images.
  std::vector<Node> dangling;
  root.find_node([&](Node node) {
    if (is(node, "ImageRef") && removed.contains(text(node, "ID"))) dangling.push_back(node);
    return false;
  });
  for (auto node = dangling.rbegin(); node != dangling.rend(); ++node) {
    node->parent().remove_child(*node);
  }
  std::ostringstream out;
  out << R"(<?xml version="1.0" encoding="UTF-8"?>)";
  root.print(out, "", pugi::format_raw);
  return out.str();
}

}  // namespace headrace::tiff
