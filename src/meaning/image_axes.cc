#include "meaning/image_axes.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "base/fail.h"
#include "base/strings.h"

namespace headrace {
namespace {

// Each type, and the names that stand for it.
constexpr auto kAxisNames = std::to_array<std::string_view>({
    "time t time times timepoint timepoints frame frames",
    "channel c ch channel channels s sample samples rgb rgba band bands color colour",
    "space z y x depth height width plane planes slice slices row rows col cols column columns lat "
    "latitude lon longitude",
});

int place_of_type(const ImageAxis& axis) {
  if (axis.type == "time") return 0;
  return axis.spatial() ? 2 : 1;
}

std::ptrdiff_t count_in_place(const ImageAxes& axes, int place) {
  return std::ranges::count(axes, place, place_of_type);
}

// From the last axis on, those that have no meaning yet get the ones that are still free. A name
// that we do not know is no reason to average along a third axis, unless we know none at all.
void type_the_rest(ImageAxes& axes) {
  const auto count = [&](std::string_view type) {
    return std::ranges::count(axes, type, &ImageAxis::type);
  };
  const bool by_position = count("") == std::ssize(axes);
  for (std::size_t at = axes.size(); at-- > 0;) {
    ImageAxis& axis = axes[at];
    if (!axis.type.empty()) continue;
    const bool guess = by_position || axis.name.empty();
    if (count("space") < (guess ? 3 : 2)) {
      axis.type = "space";
    } else if (count("channel") + count("other") == 0) {
      axis.type = guess ? "channel" : "other";
    } else {
      axis.type = guess ? "time" : "other";
    }
  }
}

void name_the_rest(ImageAxes& axes) {
  for (std::size_t at = axes.size(); at-- > 0;) {
    ImageAxis& axis = axes[at];
    const std::string letters = axis.spatial() ? "xyz" : axis.type.substr(0, 1);
    for (std::size_t i = 0; i < letters.size() && axis.name.empty(); ++i) {
      const std::string letter(1, letters[i]);
      const auto taken = [&](const ImageAxis& other) { return lowercase(other.name) == letter; };
      if (std::ranges::none_of(axes, taken)) axis.name = letter;
    }
  }
}

}  // namespace

std::string axis_type_of(std::string_view name) {
  for (const std::string_view entry : kAxisNames) {
    const std::vector<std::string_view> words = split(entry, ' ');
    if (std::ranges::count(words, lowercase(name)) > 0) return std::string(words.front());
  }
  return {};
}

ImageAxes image_axes(const DimensionNames& dims, std::size_t rank) {
  if (rank < 2 || rank > 5) {
    fail(ErrorKind::invalid_argument, "an OME-Zarr image has 2 to 5 axes, and this has {}. {}",
         rank, rank > 5 ? "Select one index on the others." : "Leave out the pyramid.");
  }
  ImageAxes axes(rank);
  for (std::size_t at = 0; at < std::min(rank, dims.size()); ++at) {
    axes[at].name = dims[at].value_or("");
    axes[at].type = axis_type_of(axes[at].name);
  }
  type_the_rest(axes);
  name_the_rest(axes);
  if (!make_an_image(axes)) {
    fail(ErrorKind::invalid_argument,
         "the axes ({}) make no OME-Zarr image, which has two or three of space, at most one of "
         "time and one other, each with its own name. Select one index on an axis, or rename them.",
         format_axes(axes));
  }
  return axes;
}

std::vector<int> image_order(const ImageAxes& axes) {
  std::vector<int> order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int at) { return std::pair(place_of_type(axes[at]), at); });
  return order;
}

bool make_an_image(const ImageAxes& axes) {
  std::set<std::string_view> names;
  for (const ImageAxis& axis : axes) names.insert(axis.name);
  const std::ptrdiff_t spatial = count_in_place(axes, 2);
  return names.size() == axes.size() && count_in_place(axes, 0) <= 1 &&
         count_in_place(axes, 1) <= 1 && spatial >= 2 && spatial <= 3;
}

bool are_image_axes(const ImageAxes& axes) {
  return make_an_image(axes) && std::ranges::is_sorted(axes, {}, place_of_type);
}

DimensionNames names_of_image_axes(const ImageAxes& axes) {
  DimensionNames names;
  for (const ImageAxis& axis : axes) names.emplace_back(axis.name);
  return names;
}

std::string format_axes(const ImageAxes& axes) {
  std::string text;
  for (const ImageAxis& axis : axes) {
    text += fmt::format("{}{:.40}", &axis == axes.data() ? "" : ", ", axis.name);
  }
  return text;
}

}  // namespace headrace
