#include "view/hdf5_pieces.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/strings.h"
#include "store/open_store.h"

namespace headrace {

std::vector<std::int64_t> numbered_members(const FileGroup& group, std::string_view prefix) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view name : group.members) {
    const auto number =
        name.starts_with(prefix) ? parse_integer(name.substr(prefix.size())) : std::nullopt;
    if (number) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

Array stack_volumes(const FileGroup& root, const Location& location, std::vector<std::string> paths,
                    std::size_t channels, JoinContext& context) {
  if (paths.empty()) fail(ErrorKind::damaged, "{}: holds no volume", root.file.name());
  std::vector<std::size_t> numbers(paths.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  auto opener = std::make_shared<SourceOpener>();
  opener->location = [location, paths](std::size_t number) {
    return location_below(location, paths[number]);
  };
  opener->open = [file = root.file, location, paths = std::move(paths)](std::size_t number,
                                                                        Call& call) {
    Node node = open_in_file(file, FileKind::hdf5, paths[number], call);
    if (!node.metadata || node.metadata->grid.rank() != 3)
      fail(ErrorKind::damaged, "{}: is no array with three axes", node.store->name());
    node.metadata->dims = {"z", "y", "x"};
    node.metadata->attributes = node.metadata->attribute_types = "{}";
    return array_handle(location_below(location, paths[number]), std::move(node.store),
                        std::move(*node.metadata));
  };
  const std::array<GridAxis, 2> axes = {{{"t", numbers.size() / channels}, {"c", channels}}};
  return stack_on_grid(opener, numbers, axes, {.name = root.file.name()}, context).array;
}

}  // namespace headrace
