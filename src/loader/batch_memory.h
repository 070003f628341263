#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <optional>
#include <vector>

#include "engine/source/string_arena.h"

namespace headrace::loading {

// The values of one field in one batch. Unlike a Buffer, it may outlive the job that filled it.
class BatchMemory {
 public:
  BatchMemory(std::size_t size, bool has_strings);
  // Borrows the caller's memory.
  BatchMemory(std::byte* data, std::size_t size, bool has_strings);
  BatchMemory(const BatchMemory&) = delete;
  BatchMemory& operator=(const BatchMemory&) = delete;
  ~BatchMemory();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }
  // Holds the characters that the values point to. Null unless the values are strings.
  StringArena* string_arena() { return string_arena_ ? &*string_arena_ : nullptr; }
  void release_strings() { string_storage_.release(); }

 private:
  const std::size_t size_;
  std::byte* const data_;
  bool owns_data_ = false;
  std::pmr::monotonic_buffer_resource string_storage_;
  std::optional<StringArena> string_arena_;
};

// Recycles the memory of one field's batches, since faulting in new pages costs as much as filling
// them. It is not thread-safe.
class BatchMemoryPool {
 public:
  using Pointer = std::unique_ptr<BatchMemory>;

  // If `supplied`, it neither allocates nor recycles, and hands out what supply() gets, in order.
  BatchMemoryPool(std::size_t size, bool has_strings, bool supplied)
      : size_(size), has_strings_(has_strings), supplied_(supplied) {}

  // Whether take() should be called now. A caller's loop keeps its previous batch until it has
  // received the next one. This is false while that batch is about to be returned, if it is large
  // enough to be worth waiting for.
  bool can_take() const;
  Pointer take();
  std::size_t size() const { return size_; }
  std::size_t idle() const { return idle_.size(); }

  // The caller is asking for a batch, so the pool must not wait for those that it still holds.
  void note_request() { kept_by_caller_ = std::max<std::size_t>(lent_, 1); }
  void note_lent() { ++lent_; }
  void note_returned() { --lent_; }
  void put_back(Pointer memory);
  void supply(void* memory);

 private:
  std::size_t size_;
  bool has_strings_;
  bool supplied_;
  std::vector<Pointer> idle_;
  std::size_t lent_ = 0;            // Batches that the caller holds.
  std::size_t kept_by_caller_ = 1;  // How many of those it is not expected to return soon.
};

}  // namespace headrace::loading
