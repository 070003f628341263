#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <optional>
#include <vector>

#include "engine/source/string_arena.h"

namespace headrace::loading {

// One field's values in one batch. Unlike a Buffer it may outlive the job that filled it.
class BatchMemory {
 public:
  BatchMemory(std::size_t size, bool has_strings);
  BatchMemory(const BatchMemory&) = delete;
  BatchMemory& operator=(const BatchMemory&) = delete;
  ~BatchMemory();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }
  // Null unless it holds strings.
  StringArena* string_arena() { return string_arena_ ? &*string_arena_ : nullptr; }
  void release_strings() { string_storage_.release(); }

 private:
  const std::size_t size_;
  std::byte* const data_;
  std::pmr::monotonic_buffer_resource string_storage_;
  std::optional<StringArena> string_arena_;
};

// The memory of one field's batches. What the caller gives back is used again, since fresh pages
// cost as much as filling them.
class BatchMemoryPool {
 public:
  using Pointer = std::unique_ptr<BatchMemory>;

  BatchMemoryPool(std::size_t size, bool has_strings) : size_(size), has_strings_(has_strings) {}

  // A loop holds on to its last batch until it has the next. False while that is about to come
  // back.
  bool can_take() const;
  Pointer take();
  std::size_t idle() const { return idle_.size(); }

  // The caller asks for a batch, and so keeps those that it has.
  void note_request() { kept_by_caller_ = std::max<std::size_t>(lent_, 1); }
  void note_lent() { ++lent_; }
  void note_returned() { --lent_; }
  void put_back(Pointer memory);

 private:
  std::size_t size_;
  bool has_strings_;
  std::vector<Pointer> idle_;
  std::size_t lent_ = 0;
  std::size_t kept_by_caller_ = 1;
};

}  // namespace headrace::loading
