#pragma once

#include <atomic>
#include <memory>

#include "base/os/os.h"

namespace headrace {

// The process's one T, made on first use. A forked child gets a new one, because the old one's
// threads are gone and its mutexes may be held. It is never destroyed, so it is safe during exit.
template <typename T>
T& per_process() {
  // No lock and no guarded static: another thread could hold either at the moment of a fork.
  static constinit std::atomic<T*> instance = nullptr;
  T* current = instance.load();
  if (current != nullptr) return *current;
  os::at_fork(nullptr, nullptr, [] { instance = nullptr; });
  auto fresh = std::make_unique<T>();
  return instance.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

}  // namespace headrace
