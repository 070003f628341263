// Short ways to use a store in a test.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "headrace/error.h"
#include "store/store.h"

namespace headrace {

// Bytes that do not repeat.
std::string noise(std::size_t size, unsigned seed = 1);

inline MutableBytes bytes_of(std::string& text) { return std::as_writable_bytes(std::span(text)); }

bool put(Store& store, std::string_view key, std::string_view data,
         const Expect& expect = Expect::anything(), const DraftOptions& options = {});
std::unique_ptr<Object> open(Store& store, std::string_view key);
std::string read(const Object& object, std::uint64_t offset, std::size_t size);
std::optional<std::string> get(Store& store, std::string_view key);
// Sorted, and with a '/' after each folder.
std::vector<std::string> keys(Store& store, const ListOptions& options = {});

// Runs `work(0)` to `work(count - 1)`, each on its own thread.
void on_threads(int count, const std::function<void(int)>& work);

// Whether `work` throws an Error of this kind, whose message holds `words`.
testing::AssertionResult fails(ErrorKind kind, std::string_view words,
                               const std::function<void()>& work);

}  // namespace headrace
