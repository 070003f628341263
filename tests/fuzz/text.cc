// The small parsers of text: what users type, the names of files, what services send, and the
// journal.
#include "headrace/text.h"

#include "base/fail.h"
#include "base/json.h"
#include "base/strings.h"
#include "dataset/image/voxel_size.h"
#include "engine/journal/journal_record.h"
#include "format/tiff/file_names.h"
#include "harness.h"
#include "headrace/headrace.h"
#include "store/http/redirects.h"
#include "store/net/message.h"
#include "store/net/url.h"
#include "store/net/wall_time.h"
#include "store/s3/aws_config.h"

#include <nlohmann/json.hpp>
#include "dataset/views/source_names.h"
#include "format/bdv/bdv_xml.h"
#include "meaning/cf_time.h"

namespace headrace {
namespace {

void parse_time_units(std::string_view text) {
  for (const char* calendar : {"standard", "julian", "noleap", "360_day"}) {
    const Packing epoch = {.units = "days since 1970-01-01", .calendar = calendar};
    const auto units = TimeUnits::parse({.units = std::string(text), .calendar = calendar});
    if (!units) continue;
    const std::array all = {TimeUnits::parse(epoch).value(), *units};
    units->rebase(all.front());
    units->integer_rebase(all.front());
    common_time_units(epoch, all);
  }
}

}  // namespace
}  // namespace headrace

void headrace::fuzz::run(std::string_view input) {
  attempt([&] { parse_size(input); });
  attempt([&] { Blocking::parse(input); });
  attempt([&] { parse_selection(input); });
  attempt([&] { parse_named_selection(input); });
  attempt([&] { parse_source_list(input); });
  attempt([&] { parse_bdv_xml(input); });
  parse_time_units(input);
  AxisList axes = named_axes({"t", "z", "y", "x"}, 4);
  attempt([&] { apply_voxel_size(input, axes); });
  std::vector<std::string> names;
  for (const std::string_view name : split(input, '/')) names.emplace_back(name);
  attempt([&] { arrange_by_fields(names.front(), names); });
  fields_as_wildcards(input);
  tiff::sort_file_names(names);
  tiff::axes_in_names(names);
  attempt([&] { to_text(parse_journal(input, "journal")); });
  attempt([&] {
    const DataType type = DataType::parse(input);
    HEADRACE_ASSERT(DataType::parse(type.name()) == type && DataType::parse(type.code()) == type);
  });
  attempt([&] {
    const std::string once = dump_json(parse_json(input), -1, NonFinite::bare);
    HEADRACE_ASSERT(dump_json(parse_json(once), -1, NonFinite::bare) == once);
  });
  HEADRACE_ASSERT(percent_decode(net::percent_encode(input)) == input);
  printable(input);
  net::parse_url(input);
  net::parse_iso_time(input);
  net::parse_http_time(input);
  net::Response response = {.status = 302};
  for (const char* name : {"ratelimit", "retry-after", "cache-control"})
    response.headers.emplace_back(name, input);
  HEADRACE_ASSERT(net::quota_wait(response).count() >= 0);
  RedirectCache::lifetime_of(response);
  s3::Sections sections;
  s3::parse_aws_config(input, false, sections);
}
