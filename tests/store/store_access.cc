#include "store_access.h"

#include <algorithm>
#include <random>
#include <thread>

namespace headrace {

std::string noise(std::size_t size, unsigned seed) {
  std::mt19937_64 random(seed);
  std::string text(size + 8, '\0');
  for (std::size_t at = 0; at < size; at += 8) store(&bytes_of(text)[at], random());
  text.resize(size);
  return text;
}

bool put(Store& store, std::string_view key, std::string_view data, const Expect& expect,
         const DraftOptions& options) {
  Call call;
  const auto draft = store.draft(key, options, call);
  draft->write(0, as_bytes(data));
  draft->seal();
  return draft->commit(expect, call);
}

std::unique_ptr<Object> open(Store& store, std::string_view key) {
  Call call;
  return store.open(key, {}, call);
}

std::string read(const Object& object, std::uint64_t offset, std::size_t size) {
  Call call;
  std::string text(size, '\0');
  object.read(offset, bytes_of(text), call);
  return text;
}

std::optional<std::string> get(Store& store, std::string_view key) {
  const auto object = open(store, key);
  if (!object) return std::nullopt;
  return read(*object, 0, object->size());
}

std::vector<std::string> keys(Store& store, const ListOptions& options) {
  Call call;
  std::vector<std::string> found;
  const auto visit = [&](const Entry& entry) {
    found.push_back(std::string(entry.key) + (entry.is_folder ? "/" : ""));
    return true;
  };
  EXPECT_TRUE(store.list(options, visit, call));
  std::ranges::sort(found);
  return found;
}

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back([&, i] { EXPECT_NO_THROW(work(i)); });
}

testing::AssertionResult fails(ErrorKind kind, std::string_view words,
                               const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    const bool found = std::string_view(error.what()).find(words) != std::string_view::npos;
    if (error.kind() == kind && found) return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "failed with kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "did not fail";
}

}  // namespace headrace
