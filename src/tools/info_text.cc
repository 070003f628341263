// An Info for people, and as JSON.
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/strings.h"
#include "format/fill_value.h"
#include "format/zarr/zarr_json.h"
#include "headrace/info.h"
#include "headrace/text.h"
#include "node/array_state.h"
#include "tools/info_tree_text.h"

namespace headrace {
namespace {

constexpr std::size_t kMostCopiesShown = 20;

using InfoLine = FunctionRef<void(std::string_view label, const std::string& value)>;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json fill_of(const Metadata& metadata) {
  return metadata.fill_stated ? fill_to_json(metadata.fill, metadata.type, metadata.format)
                              : Json();
}

std::string storage_of(const Metadata& metadata) {
  std::string text = metadata.codecs.label();
  if (metadata.swapped) text += ", big-endian";
  if (metadata.order != c_order(metadata.order.rank())) {
    text += ", axes stored as " + format_shape(metadata.order.to_shape());
  }
  return text;
}

std::string ratio_text(std::uint64_t size, std::uint64_t stored) {
  if (stored == 0) return {};
  return fmt::format(", ratio {:.2f}", static_cast<double>(size) / static_cast<double>(stored));
}

void attribute_lines(const std::string& attributes, InfoLine line) {
  constexpr std::size_t kLongest = 400;
  if (attributes == "{}") return;
  line("attributes",
       attributes.size() > kLongest ? attributes.substr(0, kLongest) + "..." : attributes);
}

void array_lines(const Array& array, const Info& info, InfoLine line) {
  const Metadata& metadata = array.state().metadata;
  const auto shards = metadata.shards();
  line("format", array.format());
  line("shape", format_shape(array.shape()));
  if (!metadata.dims.empty()) line("dims", dump_json(names_to_json(metadata.dims)));
  line("type", metadata.type.name());
  line("chunks", format_shape(array.chunks()));
  line("shards", shards ? format_shape(*shards) : "none");
  line("codec", storage_of(metadata));
  line("fill value", dump_json(fill_of(metadata)));
  line("size", format_size(size_of(array)));
  if (info.stored_bytes && info.stored_objects) {
    line("stored", fmt::format("{} in {} of {} objects{}", format_size(*info.stored_bytes),
                               *info.stored_objects, metadata.grid.objects_along.product(),
                               ratio_text(size_of(array), *info.stored_bytes)));
  }
  attribute_lines(metadata.attributes, line);
}

void group_lines(const Group& group, const Info& info, InfoLine line) {
  const GroupTotals totals = totals_of(info);
  line("format", group.format());
  line("kind", info.kind.empty() ? "group" : info.kind);
  line("holds",
       fmt::format("{}, {}, {}", counted(totals.arrays, "array"), counted(totals.groups, "group"),
                   counted(info.files.size(), "other file")));
  line("size", format_size(totals.size));
  if (info.stored_bytes && info.stored_objects) {
    line("stored", fmt::format("{} in {}{}", format_size(*info.stored_bytes),
                               counted(*info.stored_objects, "object"),
                               ratio_text(totals.size, *info.stored_bytes)));
  }
  attribute_lines(group.attributes(), line);
}

void unfinished_lines(const std::vector<UnfinishedCopy>& copies, InfoLine line) {
  const std::size_t shown = std::min(copies.size(), kMostCopiesShown);
  for (const UnfinishedCopy& copy : std::span(copies).first(shown)) {
    line("unfinished",
         fmt::format("{}a copy from {}{}: {}. Run it again to finish it.",
                     copy.part.empty() ? "" : "part " + copy.part + " of ", copy.source,
                     copy.at ? " to the offset " + format_shape(*copy.at) : "",
                     describe_progress(copy.objects_done, copy.objects)));
  }
  if (shown < copies.size()) line("unfinished", fmt::format("{} more", copies.size() - shown));
}

// Without a group's members and files.
Json own_json(const Info& info) {
  Json json = {{"location", info.location}};
  if (info.array) {
    const Metadata& metadata = info.array->state().metadata;
    json.update({{"node_type", "array"},
                 {"format", info.array->format()},
                 {"shape", info.array->shape()},
                 {"dtype", metadata.type.name()},
                 {"chunks", info.array->chunks()},
                 {"shards", or_null(metadata.shards())},
                 {"codec", metadata.codecs.label_without_checksum()},
                 {"checksum", metadata.codecs.has_checksum()},
                 {"fill_value", fill_of(metadata)},
                 {"dims", metadata.dims.empty() ? Json() : names_to_json(metadata.dims)},
                 {"attrs", parse_json(metadata.attributes)},
                 {"nbytes", size_of(*info.array)}});
  }
  if (info.group) {
    json.update({{"node_type", "group"},
                 {"format", info.group->format()},
                 {"kind", info.kind.empty() ? Json() : Json(info.kind)},
                 {"attrs", parse_json(info.group->attributes())}});
  }
  if (info.array || info.group) {
    json["stored_bytes"] = or_null(info.stored_bytes);
    json["stored_objects"] = or_null(info.stored_objects);
  }
  // These are left out otherwise, so that the words appear only where they are true.
  if (!info.fault.empty()) json["error"] = info.fault;
  for (const UnfinishedCopy& copy : info.unfinished) {
    json["unfinished"].push_back({{"source", copy.source},
                                  {"at", or_null(copy.at)},
                                  {"objects_done", copy.objects_done},
                                  {"objects", copy.objects}});
    if (!copy.part.empty()) json["unfinished"].back()["part"] = copy.part;
  }
  return json;
}

}  // namespace

std::string to_string(const Info& info) {
  std::string text = printable(info.location);
  const auto line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("\n  {:<12}{}", label, printable(value));
  };
  if (info.array) array_lines(*info.array, info, line);
  if (info.group) group_lines(*info.group, info, line);
  unfinished_lines(info.unfinished, line);
  if (!info.members.empty() || !info.files.empty()) (text += '\n') += tree_text(info);
  return text;
}

std::string to_json(const Info& info) {
  Json json = own_json(info);
  if (!info.group) return dump_json(json, 2);
  const GroupTotals totals = totals_of(info);
  json.update({{"arrays", totals.arrays}, {"groups", totals.groups}, {"nbytes", totals.size}});
  // A line at a time, since a tree of all of it would take many times the text.
  std::string text = dump_json(json, 2);
  text.erase(text.rfind('\n'));
  const auto append_object = [&](std::string_view name, const auto& items, const auto& value_of) {
    text += fmt::format(",\n  \"{}\": {{", name);
    for (const auto& item : items) {
      text += fmt::format("{}\n    {}: {}", &item == items.data() ? "" : ",",
                          dump_json(Json(item.path)), dump_json(value_of(item)));
    }
    text += items.empty() ? "}" : "\n  }";
  };
  append_object("members", info.members, own_json);
  append_object("files", info.files, [](const Info::File& file) { return Json(file.size); });
  return text += "\n}";
}

}  // namespace headrace
