#include "format/tiff/ome_xml.h"

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>
#include <set>

#include "base/strings.h"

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
    const std::string_view file = text(reference, "FileName");
    if (file.empty() ? !reference || uuid_.empty() || has_uuid(reference) : file == name_) {
      return std::nullopt;
    }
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

std::vector<Modulo> modulos_of(Node root, Node image) {
  constexpr std::array<std::pair<std::string_view, char>, 5> kLetters = {
      {{"angle", 'A'}, {"phase", 'P'}, {"tile", 'R'}, {"lifetime", 'H'}, {"lambda", 'E'}}};
  std::set<std::string_view> referenced;
  for (const Node reference : children(image, "AnnotationRef"))
    referenced.insert(text(reference, "ID"));
  const Node annotation = child(root, "StructuredAnnotations").find_child([&](Node node) {
    return text(node, "Namespace").ends_with("modulo") && referenced.contains(text(node, "ID"));
  });
  std::vector<Modulo> modulos;
  for (const char axis : {'Z', 'C', 'T'}) {
    const Node along =
        child(child(child(annotation, "Value"), "Modulo"), std::string("ModuloAlong") + axis);
    if (!along) continue;
    Modulo modulo = {axis, 'Q', modulo_extent(along)};
    for (const auto& [type, letter] : kLetters) {
      if (text(along, "Type") == type) modulo.letter = letter;
    }
    modulos.push_back(modulo);
  }
  return modulos;
}

std::vector<Spacing> spacings_of(Node pixels) {
  std::vector<Spacing> spacings;
  for (const char axis : {'T', 'Z', 'Y', 'X'}) {
    const std::string key = axis == 'T' ? "TimeIncrement" : std::string("PhysicalSize") + axis;
    std::string_view unit = text(pixels, key + "Unit");
    if (unit.empty()) unit = axis == 'T' ? "s" : "um";
    if (const auto size = parse_positive(text(pixels, key))) {
      spacings.push_back({axis, *size, std::string(unit)});
    }
  }
  return spacings;
}

OmeImage parse_image(Node root, Node node, const SelfReferences& self) {
  const Node pixels = child(node, "Pixels");
  const std::string_view order = text(pixels, "DimensionOrder");
  if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT"))) {
    fail(ErrorKind::damaged, "its DimensionOrder is '{:.40}'", order);
  }
  OmeImage image = {
      .height = size_of(pixels, 'Y'),
      .width = size_of(pixels, 'X'),
      .type = lowercase(text(pixels, pixels.attribute("Type") ? "Type" : "PixelType")),
      .modulos = modulos_of(root, node),
      .spacings = spacings_of(pixels)};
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

}  // namespace

OmeDocument parse_ome(std::string_view xml, std::int64_t index, const OmeIdentity& self) {
  pugi::xml_document tree;
  const auto parsed =
      tree.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!parsed) fail(ErrorKind::damaged, "it is not XML ({})", parsed.description());
  const Node root = tree.document_element();
  OmeDocument document = {.uuid = std::string(text(root, "UUID"))};
  if (const Node pointer = child(root, "BinaryOnly")) {
    document.metadata_file = text(pointer, "MetadataFile");
    return document;
  }
  std::vector<Node> images = children(root, "Image");
  std::erase_if(images, [](Node image) { return !child(child(image, "Pixels"), "TiffData"); });
  if (images.empty()) fail(ErrorKind::damaged, "no image in it has TiffData");
  const SelfReferences own(images, self.name, self.uuid.value_or(document.uuid));
  for (const Node image : images) {
    for (const Node data : children(child(image, "Pixels"), "TiffData")) {
      document.spans_files = document.spans_files || own.other_file(data);
    }
  }
  document.images = std::ssize(images);
  if (index < document.images) document.image = parse_image(root, images[index], own);
  return document;
}

}  // namespace headrace::tiff
