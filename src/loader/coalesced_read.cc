#include "loader/coalesced_read.h"

namespace headrace::loading {

CoalescedRead::CoalescedRead(const FieldLayout& layout, SlotRead request, const FieldPlan& plan,
                             SlotPool& slot_pool, FirstCheck& first_check, SharedObjects objects,
                             Call& call)
    : layout_(layout),
      slot_pool_(slot_pool),
      first_check_(first_check),
      call_(call),
      request_(std::move(request)),
      region_(layout.arrays()[request_.store].region()),
      bounds_(bounds()),
      slot_strides_(
          c_strides(request_.extents, static_cast<std::int64_t>(layout.stored_type().size))),
      source_(&open_source(std::move(objects), call)),
      steps_(source_->steps(bounds_)) {
  // All reads of a field use the same size, so that the buffer pool can reuse their buffers.
  read_plan_.fetch_size = plan.fetch_size;
  find_next_step();
}

Source& CoalescedRead::open_source(SharedObjects objects, Call& call) {
  const WantedBoxes* const wanted = request_.slots.size() > 1 ? this : nullptr;
  if (region_.metadata->view) {
    // A view plans the steps of each of its arrays itself.
    read_plan_.shares_objects = true;
    return view_.emplace(region_, read_plan_, objects.cache, objects.disk, wanted, call);
  }
  read_plan_ = read_plan_of(region_, bounds_.shape(), objects.disk.cache != nullptr);
  objects.array = region_.metadata;
  objects.origin = layout_.arrays()[request_.store].origin;
  return stored_.emplace(region_, read_plan_, std::move(objects), wanted, call);
}

void CoalescedRead::check_array_once() {
  const MetadataWatch* const watch = region_.metadata->watch.get();
  if (watch == nullptr) return;
  const std::scoped_lock lock(first_check_.mutex);
  if (!std::exchange(first_check_.done, true) && watch->check_would_help(*region_.store, call_))
    region_.require_current(call_);
}

Box CoalescedRead::bounds() const {
  const int rank = request_.extents.rank();
  Box bounds = {region_.count, Dims(rank, 0)};
  for (std::size_t i = 0; i < request_.corners.size(); ++i) {
    const auto axis = static_cast<int>(i % rank);
    bounds.lo[axis] = std::min(bounds.lo[axis], request_.corners[i]);
    bounds.hi[axis] = std::max(bounds.hi[axis], request_.corners[i] + request_.extents[axis]);
  }
  bounds.clip(region_.all());
  return bounds;
}

template <typename Visit>
void CoalescedRead::for_each_part(const Box& box, const Visit& visit) const {
  const Dims& extents = request_.extents;
  const std::vector<std::int64_t>& corners = request_.corners;
  const int rank = extents.rank();
  // The corners ascend along the array's axis for the first axis of the sample grid. If the field
  // lacks that axis, they are all zero along axis 0, which then serves instead.
  const auto sorted_axis = static_cast<int>(
      layout_.axes().rank() > 0 ? std::max<std::int64_t>(layout_.axes()[0], 0) : 0);
  // Binary search for the first wanted box that ends after the start of `box`.
  std::size_t index = 0;
  for (std::size_t end = request_.slots.size(); index < end;) {
    const std::size_t middle = (index + end) / 2;
    if (corners[middle * rank + sorted_axis] + extents[sorted_axis] <= box.lo[sorted_axis]) {
      index = middle + 1;
    } else {
      end = middle;
    }
  }
  for (Box part = box; index < request_.slots.size(); ++index) {
    const std::int64_t* const corner = &corners[index * rank];
    if (corner[sorted_axis] >= box.hi[sorted_axis]) return;
    for (int axis = 0; axis < rank; ++axis) {
      part.lo[axis] = std::max(box.lo[axis], corner[axis]);
      part.hi[axis] = std::min(box.hi[axis], corner[axis] + extents[axis]);
    }
    if (!part.empty() && !visit(part, corner, request_.slots[index])) return;
  }
}

void CoalescedRead::find_next_step() {
  has_step_ = false;
  while (!has_step_ && steps_.next(step_)) {
    for_each_part(step_, [&](const Box& /*part*/, const std::int64_t* /*corner*/, std::byte*) {
      has_step_ = true;
      return false;
    });
  }
}

Box CoalescedRead::take_step() {
  const Box step = step_;
  ++running_steps_;
  find_next_step();
  return step;
}

void CoalescedRead::for_each_in(const Box& part, FunctionRef<void(const Box&)> visit) const {
  for_each_part(part, [&](const Box& box, const std::int64_t* /*corner*/, std::byte* /*slot*/) {
    visit(box);
    return true;
  });
}

void CoalescedRead::put(const Box& box, const Values& values) {
  const DataType& type = layout_.stored_type();
  Values source = values;
  MutableValues target = {.planes = {}, .strides = slot_strides_};
  for_each_part(box, [&](const Box& part, const std::int64_t* corner, std::byte* slot) {
    source.offset = values.offset;
    target.planes[0] = slot;
    target.offset = 0;
    for (int axis = 0; axis < box.rank(); ++axis) {
      source.offset += (part.lo[axis] - box.lo[axis]) * values.strides[axis];
      target.offset += (part.lo[axis] - corner[axis]) * slot_strides_[axis];
    }
    copy_values(target, source, part.shape(), type);
    if (type.variable()) slot_pool_.keep_strings(target, part.shape());
    return true;
  });
}

void CoalescedRead::absent(const Box& box) {
  put(box, repeated(region_.metadata->fill.value().data(), box.rank()));
}

}  // namespace headrace::loading
