#include "format/tiff/tiff.h"

#include "base/strings.h"
#include "format/tiff/series_array.h"

namespace headrace {

std::optional<Metadata> read_tiff(const PinnedFile& pinned_file, std::string_view path,
                                  Call& call) {
  using namespace tiff;
  SeriesRequest request;
  if (!path.empty()) request.indices = {parse_integer(path).value_or(-1)};
  File file(pinned_file, File::Role::primary, call);
  FoundSeries found = read_series(file, request);
  if (found.series.empty()) return std::nullopt;
  return path.empty() ? array_of_first(file, std::move(found), {})
                      : array_of(file, std::move(found.series.front()));
}

}  // namespace headrace
