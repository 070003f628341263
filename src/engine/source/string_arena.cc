#include "engine/source/string_arena.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"

namespace headrace {
namespace {

// Small requests share buffers of this size, which trades fewer allocations against unused memory.
constexpr std::size_t kMinBufferSize = 64 * kKiB;

// Consecutive values that are the same view, as in a run of fill values, share one copy.
bool same_view(std::string_view a, std::string_view b) {
  return a.data() == b.data() && a.size() == b.size();
}

}  // namespace

void StringArena::keep(const MutableValues& views, const Dims& shape) {
  std::size_t total = 0;
  std::string_view last;
  for_each_value(views, shape, [&](std::byte* value) {
    const auto view = load<std::string_view>(value);
    if (!same_view(view, last)) total += view.size();
    last = view;
  });
  std::byte* next = take(total);
  std::string_view copy = last = {};
  for_each_value(views, shape, [&](std::byte* value) {
    if (const auto view = load<std::string_view>(value); !same_view(view, last)) {
      copy = as_text({next, view.size()});
      next = std::ranges::copy(as_bytes(view), next).out;
      last = view;
    }
    store(value, copy);
  });
}

std::byte* StringArena::take(std::size_t size) {
  if (size == 0) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (memory_ != nullptr) return static_cast<std::byte*>(memory_->allocate(size, 1));
  // A large request gets a buffer of its own, so that at most a quarter of a shared one goes
  // unused.
  if (size > kMinBufferSize / 4) return buffers_.emplace_back(size, *reservation_).data();
  if (size > unused_.size()) unused_ = buffers_.emplace_back(kMinBufferSize, *reservation_).bytes();
  return std::exchange(unused_, unused_.subspan(size)).data();
}

void StringArena::clear() {
  const std::scoped_lock lock(mutex_);
  buffers_.clear();
  unused_ = {};
}

std::unique_ptr<StringArena> string_arena_for(const MutableView& out) {
  if (!out.type.variable()) return nullptr;
  if (out.characters == nullptr) {
    fail(ErrorKind::invalid_argument,
         "reading strings needs memory for them in the view's `characters`");
  }
  return std::make_unique<StringArena>(*out.characters);
}

double mean_length(const Values& views, const Dims& shape) {
  if (shape.product() == 0) return 0;
  double total = 0;
  for_each_value({.planes = {const_cast<std::byte*>(views.planes[0])},
                  .offset = views.offset,
                  .strides = views.strides},
                 shape, [&](const std::byte* value) {
                   total += static_cast<double>(load<std::string_view>(value).size());
                 });
  return total / static_cast<double>(shape.product());
}

}  // namespace headrace
