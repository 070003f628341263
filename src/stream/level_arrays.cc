#include "stream/level_arrays.h"

#include <algorithm>
#include <atomic>
#include <exception>

#include "runtime/parallel_for.h"
#include "store/prefix_store.h"

namespace headrace::streaming {

void for_each_number(std::size_t count, std::size_t threads, Call& call,
                     FunctionRef<void(std::size_t)> task) {
  std::atomic<bool> failed = false;
  std::exception_ptr first_error;
  parallel_for(count, threads, call, [&](std::size_t number) {
    try {
      if (!failed) task(number);
    } catch (...) {
      if (!failed.exchange(true)) first_error = std::current_exception();
    }
  });
  if (first_error) std::rethrow_exception(first_error);
}

LevelArrays::LevelArrays(std::shared_ptr<Store> root, const std::vector<std::string>& paths,
                         std::size_t levels)
    : root_(std::move(root)),
      threads_(std::min(paths.size() - 1, ceil_div(kMaxMetadataThreads, levels))) {
  for (const std::string& path : paths) {
    stores_.push_back(store_below(root_, path));
    key_prefixes_.push_back(path.empty() ? "" : path + '/');
  }
}

void LevelArrays::for_each(Call& call, FunctionRef<void(std::size_t)> visit) const {
  visit(0);
  for_each_number(size() - 1, threads_, call, [&](std::size_t other) { visit(other + 1); });
}

}  // namespace headrace::streaming
