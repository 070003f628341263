// What the readers of attribute_conventions.h share.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/units.h"
#include "meaning/attributes/attribute_conventions.h"

namespace headrace {

std::optional<double> number_member(const Json& object, std::string_view key) {
  const Json* value = find_member(object, key);
  // HDF5 has many attributes that are a list of one value.
  if (value != nullptr && value->is_array() && value->size() == 1) value = &value->front();
  if (value == nullptr || !value->is_number()) return std::nullopt;
  return value->get<double>();
}

std::vector<double> numbers_in(const Json* list) {
  if (list == nullptr || !list->is_array() || !std::ranges::all_of(*list, &Json::is_number)) {
    return {};
  }
  return list->get<std::vector<double>>();
}

void set_step(Axis& axis, double step, std::string_view unit) {
  // The bounds are so far inside the range of a double that no level's scale can overflow.
  if (axis.type == "channel" || !(std::abs(step) > 1e-100 && std::abs(step) < 1e100)) return;
  axis.step = step;
  axis.unit = unit_name(unit);
  if (const Unit* known = find_unit(unit); known != nullptr && axis.type.empty()) {
    axis.type = known->quantity == Unit::Quantity::length ? "space" : "time";
  }
}

}  // namespace headrace
