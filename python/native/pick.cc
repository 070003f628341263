#include "headrace/pick.h"

#include <list>

#include "bindings.h"
#include "call_scope.h"
#include "convert.h"

namespace headrace::python {
namespace {

// Picks, with the arrays of indices held in place.
class PinnedPicks {
 public:
  PinnedPicks(const nb::list& axes, bool pointwise) {
    picks_.pairing = pointwise ? Picks::Pairing::pointwise : Picks::Pairing::outer;
    for (const nb::handle axis : axes) {
      if (nb::isinstance<nb::tuple>(axis)) {
        const auto bound = [&](int at) { return nb::cast<std::int64_t>(axis[at]); };
        picks_.axes.emplace_back(Slice{bound(0), bound(1), bound(2)});
        continue;
      }
      const View list = lists_.emplace_back(axis, "i8", Buffer::Access::read).view();
      picks_.axes.emplace_back(Indices(static_cast<const std::int64_t*>(list.data),
                                       static_cast<std::size_t>(list.shape.at(0))));
    }
  }

  const Picks& get() const { return picks_; }

 private:
  std::list<Buffer> lists_;
  Picks picks_;
};

void read_by_lists(const Array& array, const nb::list& axes, bool pointwise, nb::handle out,
                   const Run& run) {
  const PinnedPicks picks(axes, pointwise);
  Buffer buffer(out, array.type().code(), Buffer::Access::write);
  const MutableView view = buffer.mutable_view();
  CallScope::run(
      run, [&](const RunOptions& options) { read_picked(array, picks.get(), view, options); });
  buffer.finish();
}

void write_by_lists(const Array& array, const nb::list& axes, bool pointwise, nb::handle values,
                    const Run& run) {
  const PinnedPicks picks(axes, pointwise);
  const Buffer buffer(values, array.type().code(), Buffer::Access::read);
  const View view = buffer.view();
  CallScope::run(
      run, [&](const RunOptions& options) { write_picked(array, picks.get(), view, options); });
}

}  // namespace

void bind_pick(nb::module_& module) {
  module.def("read_picked", &read_by_lists);
  module.def("write_picked", &write_by_lists);
}

}  // namespace headrace::python
