// What an Array handle holds.
#pragma once

#include <memory>

#include "engine/array_region.h"
#include "headrace/array.h"

namespace headrace {

struct ViewContext;

struct Array::State {
  Location location;  // For a view, that of its first source.
  Mode mode;
  std::shared_ptr<Store> store;
  Metadata metadata;
  // For a view: what the groups above its sources say about it. May be null.
  std::shared_ptr<const ViewContext> context = {};

  ArrayRegion region() const { return {*store, metadata}; }

  // An estimate of the bytes that it takes, with its store and its codecs.
  std::uint64_t memory() const {
    constexpr std::uint64_t kOverhead = 768;
    std::uint64_t size = kOverhead + 3 * location.url.size();
    for (const auto& [key, value] : location.options) size += 128 + key.size() + value.size();
    // A locator has a grid and a chain of its own.
    return size + sizeof(State) * (metadata.locator ? 2 : 1) + 2 * metadata.attributes.size() +
           2 * metadata.fill.stated().size();
  }
};

// Returns a handle for reading.
inline Array array_handle(Location location, std::shared_ptr<Store> store, Metadata metadata) {
  return Array(std::make_shared<Array::State>(
      Array::State{std::move(location), Array::Mode::read, std::move(store), std::move(metadata)}));
}

}  // namespace headrace
