// hr_copy()
#include "headrace/copy.h"

#include "c/arguments.h"
#include "c/context.h"
#include "c/options.h"
#include "headrace/detail/parts.h"

using namespace headrace;
using namespace headrace::c;

namespace {

Part to_part(const Json& value) {
  if (value.is_string()) return parse_part(to_text(value));
  const Shape numbers = to_shape(value);
  if (numbers.size() != 2) refuse_value(value, R"(a part such as [3, 16] or "3/16")");
  return {numbers[0], numbers[1]};
}

void read_selection(const Json& value, CopyOptions& copy) {
  if (value.is_null()) return;
  const std::string text = to_flag_value(value);
  if (text.find('=') != std::string::npos) {
    copy.select_by_name = parse_named_selection(text);
  } else {
    copy.select = parse_selection(text);
  }
}

void read_offset(const Json& value, CopyOptions& copy) {
  if (value.is_object()) {
    if (value.empty()) refuse_value(value, R"(an offset such as [0, 512] or {"time": 24})");
    for (const auto& item : value.items())
      copy.at_by_name.emplace_back(item.key(), to_integer(item.value()));
  } else if (!value.is_null()) {
    copy.at = to_shape(value);
  }
}

CopyOptions read_copy_options(Options& given) {
  CopyOptions copy = {.layout = read_layout(given, /*has_source=*/true)};
  given.read("concat", copy.concat, to_word);
  given.read("stack", copy.stack, to_word);
  given.read("variables", copy.variables, [](const Json& value) {
    if (value.empty()) refuse_value(value, "at least one name");
    return to_texts(value);
  });
  given.read("exclude", copy.exclude, to_texts);
  given.visit("select", [&](const Json& value) { read_selection(value, copy); });
  given.read("unpack", copy.unpack, to_bool);
  given.read("dtype", copy.dtype,
             [](const Json& value) { return dtype_argument(to_text(value).c_str()); });
  given.visit("at", [&](const Json& value) { read_offset(value, copy); });
  given.read("append", copy.append, to_word);
  bool labels = false;
  given.read("labels", labels, to_bool);
  copy.pyramid =
      read_pyramid(given, labels ? std::optional(Pyramid{.labels = true}) : std::nullopt);
  given.read("dims", copy.dims, to_texts);
  given.read("channels", copy.channels, to_texts);
  given.read("series", copy.series, to_word);
  given.read("ome_version", copy.ome_version, to_word);
  given.read("overwrite", copy.overwrite, to_bool);
  given.read("verify", copy.verify, to_bool);
  given.read("part", copy.part, to_part);
  return copy;
}

}  // namespace

hr_status hr_copy(hr_context* context, const char* source, const char* destination,
                  const char* options) {
  return run_call(context, [&] {
    Location from = location_argument(source, "source");
    Location to = location_argument(destination, "destination");
    Options given(options);
    const CopyOptions copy_options = read_copy_options(given);
    given.read("src_options", from.options, to_storage_options);
    given.read("dst_options", to.options, to_storage_options);
    RunOptions run = read_limits(given);
    given.read("trace", run.trace, to_path);
    given.refuse_unknown();
    context->result = to_json(copy(Sources{from}, to, copy_options, context->watched(run)));
  });
}
