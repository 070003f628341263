#include "loader/coalesced_read.h"

namespace headrace::loading {

CoalescedRead::CoalescedRead(const SampleIndex& samples, const StoreCatalog::Field& field,
                             std::vector<SampleSlot> slots, const FieldPlan& plan,
                             SampleSlotPool& slot_pool, ObjectCache& objects, Call& call)
    : layout_(field.layout),
      slot_pool_(slot_pool),
      slots_(std::move(slots)),
      store_(samples.store_of(slots_.front().sample)),
      region_(layout_.arrays()[store_].region()),
      bounds_(locate_samples(samples)),
      slot_strides_(
          c_strides(layout_.extents(), static_cast<std::int64_t>(layout_.stored_type().size))),
      source_(&open_source(objects, call)),
      steps_(source_->steps(bounds_)) {
  // All reads of a field use the same size, so that the buffer pool can reuse their buffers.
  read_plan_.fetch_size = plan.fetch_size;
  find_next_step();
}

Source& CoalescedRead::open_source(ObjectCache& objects, Call& call) {
  const WantedBoxes* const wanted = slots_.size() > 1 ? this : nullptr;
  if (region_.metadata->view) {
    // A view plans the steps of each of its arrays itself.
    read_plan_.shares_objects = true;
    return view_.emplace(region_, read_plan_, objects, wanted, call);
  }
  read_plan_ = read_plan_of(region_, bounds_.shape());
  return stored_.emplace(region_, read_plan_, SharedObjects{objects, region_.metadata}, wanted,
                         call);
}

Box CoalescedRead::locate_samples(const SampleIndex& samples) {
  std::ranges::sort(slots_, {}, &SampleSlot::sample);
  const Dims& extents = layout_.extents();
  Box bounds = {region_.count, Dims(extents.rank(), 0)};
  corners_.reserve(slots_.size() * extents.rank());
  for (const SampleSlot& slot : slots_) {
    const Dims corner = layout_.corner(samples.position(store_, slot.sample));
    corners_.insert(corners_.end(), corner.begin(), corner.end());
    for (int axis = 0; axis < corner.rank(); ++axis) {
      bounds.lo[axis] = std::min(bounds.lo[axis], corner[axis]);
      bounds.hi[axis] = std::max(bounds.hi[axis], corner[axis] + extents[axis]);
    }
  }
  return bounds;
}

template <typename Visit>
void CoalescedRead::for_each_part(const Box& box, const Visit& visit) const {
  const Dims& extents = layout_.extents();
  const int rank = extents.rank();
  // The corners ascend along the array's axis for the first axis of the sample grid. If the field
  // lacks that axis, they are all zero along axis 0, which then serves instead.
  const auto sorted_axis = static_cast<int>(
      layout_.axes().rank() > 0 ? std::max<std::int64_t>(layout_.axes()[0], 0) : 0);
  // Binary search for the first sample that ends after the start of the box.
  std::size_t index = 0;
  for (std::size_t end = slots_.size(); index < end;) {
    const std::size_t middle = (index + end) / 2;
    if (corners_[middle * rank + sorted_axis] + extents[sorted_axis] <= box.lo[sorted_axis]) {
      index = middle + 1;
    } else {
      end = middle;
    }
  }
  for (Box part = box; index < slots_.size(); ++index) {
    const std::int64_t* const corner = &corners_[index * rank];
    if (corner[sorted_axis] >= box.hi[sorted_axis]) return;
    for (int axis = 0; axis < rank; ++axis) {
      part.lo[axis] = std::max(box.lo[axis], corner[axis]);
      part.hi[axis] = std::min(box.hi[axis], corner[axis] + extents[axis]);
    }
    if (!part.empty() && !visit(part, corner, slots_[index].data)) return;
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
