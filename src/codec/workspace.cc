#include "codec/workspace.h"

namespace headrace {

Workspace::~Workspace() {
  for (const std::size_t size : reserved_) reservation_.refund(size);
}

MutableBytes Workspace::buffer(Use use, std::size_t size) {
  Buffer& held = buffers_[static_cast<std::size_t>(use)];
  if (held.size() < size) {
    held = Buffer();
    held = Buffer(Buffer::footprint(size), reservation_);
  }
  return held.bytes().first(size);
}

Workspace& Workspace::inner() {
  if (!inner_) inner_ = std::make_unique<Workspace>(reservation_, call_);
  return *inner_;
}

void Workspace::reserve(Use use, std::size_t size) {
  std::size_t& reserved = reserved_[static_cast<std::size_t>(use)];
  if (size <= reserved) return;
  reservation_.charge(size - reserved);
  reserved = size;
}

}  // namespace headrace
