#pragma once

#include "base/box.h"
#include "engine/source/string_arena.h"
#include "kernel/values.h"

namespace headrace {

// Takes the values that a Source reads. Threads may deliver different boxes concurrently.
class Receiver {
 public:
  virtual ~Receiver() = default;

  // `values` starts at box.lo.
  virtual void put(const Box& box, const Values& values) = 0;
  // Nothing is stored here, so it is all the source's fill value.
  virtual void absent(const Box& box) = 0;
  // The data for this box could not be read, and the error has been handled.
  virtual void unreadable(const Box& /*box*/) {}
  // Announces that the values of this box will be delivered again, because their object was
  // replaced. Nothing else is delivered until they have been.
  virtual void again(const Box& /*box*/) {}
};

// Puts values into one strided block of memory.
class MemoryReceiver final : public Receiver {
 public:
  // `memory` holds the values from position `corner` on. The other arguments must outlive the
  // receiver. `characters` is null unless the values are strings.
  MemoryReceiver(const MutableValues& memory, const Dims& corner, const DataType& type, Bytes fill,
                 StringArena* characters)
      : memory_(memory), type_(type), fill_(fill), characters_(characters) {
    memory_.offset -= dot(corner, memory.strides);
  }

  void put(const Box& box, const Values& values) override {
    MutableValues target = memory_;
    target.offset += dot(box.lo, target.strides);
    copy_values(target, values, box.shape(), type_);
    if (characters_ != nullptr) characters_->keep(target, box.shape());
  }
  void absent(const Box& box) override { put(box, repeated(fill_.data(), box.rank())); }

 private:
  MutableValues memory_;
  const DataType& type_;
  Bytes fill_;
  StringArena* characters_;
};

}  // namespace headrace
