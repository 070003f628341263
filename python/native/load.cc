#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "call_scope.h"
#include "convert.h"
#include "headrace/loader.h"

namespace headrace::python {
namespace {

// An epoch, with the types and shapes that are needed to convert its batches.
struct LoaderEpoch {
  Loader::Epoch epoch;
  std::vector<Loader::Column> columns;
};

using Numbers = nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Weights = nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <typename Array>
auto to_vector(const Array& array) {
  return std::vector(array.data(), array.data() + array.size());
}

LoaderField make_field(std::string name, const nb::bytes& path, std::optional<Shape> axes,
                       const std::optional<std::string>& code, double scale,
                       std::vector<double> mean, std::vector<double> deviation,
                       std::optional<int> channel_axis, std::optional<Shape> patch_axes) {
  return {.name = std::move(name),
          .path = to_string(path),
          .axes = std::move(axes),
          .type = code ? std::optional(DataType::parse(*code)) : std::nullopt,
          .scale = scale,
          .mean = std::move(mean),
          .deviation = std::move(deviation),
          .channel_axis = channel_axis,
          .patch_axes = std::move(patch_axes)};
}

LoaderOptions make_loader_options(std::vector<LoaderField> fields, std::optional<int> sample_ndim,
                                  Shape patch, Shape stride,
                                  std::optional<std::int64_t> random_patches,
                                  std::int64_t batch_size, bool drop_last, int shuffle,
                                  std::optional<std::int64_t> window, std::uint64_t seed, int edge,
                                  Shape block, const std::optional<nb::bytes>& cache,
                                  std::optional<std::uint64_t> cache_size) {
  return {.fields = std::move(fields),
          .sample_ndim = sample_ndim,
          .patch = std::move(patch),
          .stride = std::move(stride),
          .random_patches = random_patches,
          .batch_size = batch_size,
          .drop_last = drop_last,
          .shuffle = static_cast<Shuffle>(shuffle),
          .window = window,
          .seed = seed,
          .edge = static_cast<Edge>(edge),
          .block = std::move(block),
          .cache = cache ? std::optional(to_string(*cache)) : std::nullopt,
          .cache_size = cache_size};
}

// `indices` is None, the first number and the count of a range, or an array.
Loader select_samples(const Loader& loader, const nb::object& indices,
                      const std::optional<Weights>& weights,
                      const std::optional<Weights>& store_weights,
                      std::optional<std::int64_t> samples) {
  SampleSelection selection = {.samples = samples};
  if (nb::isinstance<nb::tuple>(indices)) {
    selection.indices = SampleSelection::Range{nb::cast<std::int64_t>(indices[0]),
                                               nb::cast<std::int64_t>(indices[1])};
  } else if (!indices.is_none()) {
    selection.indices = to_vector(nb::cast<Numbers>(indices));
  }
  if (weights) selection.weights = to_vector(*weights);
  if (store_weights) selection.store_weights = to_vector(*store_weights);
  const GilRelease released;
  return loader.select(std::move(selection));
}

nb::list glob_urls(const Location& pattern, const Run& run) {
  nb::list urls;
  for (const Location& found : without_gil(run, [&](const RunOptions& run_options) {
         return Loader::glob(pattern, run_options);
       })) {
    urls.append(to_bytes(found.url));
  }
  return urls;
}

Loader open_loader(const nb::list& stores, const LoaderOptions& options, const Run& run) {
  std::vector<Loader::Input> inputs;
  for (const nb::handle store : stores) {
    if (nb::isinstance<Location>(store)) {
      inputs.emplace_back(nb::cast<const Location&>(store));
    } else {
      inputs.emplace_back(nb::cast<std::vector<Array>>(store));
    }
  }
  return without_gil(run, [&](const RunOptions& run_options) {
    return Loader::open(inputs, options, run_options);
  });
}

// A NumPy array of these bytes, which keeps them for as long as it or any view of it lives.
nb::object bytes_array(std::shared_ptr<void> memory, std::size_t size) {
  using Owner = std::shared_ptr<void>;
  auto* const owner = new Owner(std::move(memory));
  const nb::capsule capsule(owner, [](void* held) noexcept { delete static_cast<Owner*>(held); });
  return nb::cast(nb::ndarray<nb::numpy, std::uint8_t, nb::ndim<1>>(owner->get(), {size}, capsule),
                  nb::rv_policy::reference);
}

nb::tuple to_python(Loader::Batch batch, const std::vector<Loader::Column>& columns) {
  nb::list fields;
  for (std::size_t field = 0; field < columns.size(); ++field) {
    const DataType& type = columns[field].type;
    std::size_t count = batch.indices.size();
    for (const std::int64_t extent : columns[field].shape) count *= extent;
    if (!type.variable()) {
      fields.append(bytes_array(std::move(batch.values[field]), count * type.size));
      continue;
    }
    nb::list strings;
    const auto* const views = static_cast<const std::string_view*>(batch.values[field].get());
    for (std::size_t i = 0; i < count; ++i) {
      type.kind == DataType::Kind::string ? strings.append(to_text(views[i]))
                                          : strings.append(to_bytes(views[i]));
    }
    fields.append(strings);
  }
  return nb::make_tuple(
      nb::bytes(batch.indices.data(), batch.indices.size() * sizeof(std::int64_t)), fields);
}

nb::list describe_columns(const Loader& loader) {
  nb::list columns;
  for (const Loader::Column& column : loader.columns()) {
    columns.append(nb::make_tuple(column.stored_type.code(), to_tuple(column.stored_shape),
                                  column.type.code(), to_tuple(column.shape), to_tuple(column.axes),
                                  column.channel_axis));
  }
  return columns;
}

LoaderEpoch start_epoch(const Loader& loader, std::uint64_t number, std::int64_t first_batch,
                        const std::vector<bool>& as_stored, bool supplied_memory, const Run& run) {
  std::vector<Loader::Column> columns = loader.columns();
  for (std::size_t field = 0; field < std::min(as_stored.size(), columns.size()); ++field) {
    if (as_stored[field]) columns[field].type = columns[field].stored_type;
  }
  const auto start = [&](const RunOptions& run_options) {
    return loader.start(number, first_batch, run_options, as_stored, supplied_memory);
  };
  return {without_gil(run, start), std::move(columns)};
}

nb::object next_batch(const LoaderEpoch& running, const Run& run) {
  auto batch = without_gil(
      run, [&](const RunOptions& run_options) { return running.epoch.next(run_options); });
  if (!batch) return nb::none();
  return to_python(std::move(*batch), running.columns);
}

void supply_memory(const LoaderEpoch& running, const std::vector<std::uintptr_t>& addresses) {
  std::vector<void*> values;
  values.reserve(addresses.size());
  // NOLINTNEXTLINE(performance-no-int-to-ptr): PyTorch gives addresses as numbers.
  for (const std::uintptr_t address : addresses) values.push_back(reinterpret_cast<void*>(address));
  running.epoch.supply(values);
}

void stop_epoch(const LoaderEpoch& running) {
  // A worker may be waiting for the GIL, to ask for credentials.
  const GilRelease released;
  running.epoch.stop();
}

nb::tuple read_samples(const Loader& loader, const Shape& indices, const Run& run) {
  return to_python(
      without_gil(run,
                  [&](const RunOptions& run_options) { return loader.read(indices, run_options); }),
      loader.columns());
}

nb::tuple read_all_samples(const Loader& loader, std::uint64_t epoch, const Run& run) {
  return to_python(
      without_gil(
          run, [&](const RunOptions& run_options) { return loader.read_all(epoch, run_options); }),
      loader.columns());
}

}  // namespace

void bind_load(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<LoaderField>(module, "LoaderField")
      .def(nb::new_(&make_field), "name"_a, "path"_a, "axes"_a.none(), "code"_a.none(), "scale"_a,
           "mean"_a, "deviation"_a, "channel_axis"_a.none(), "patch_axes"_a.none());
  nb::class_<LoaderOptions>(module, "LoaderOptions")
      .def(nb::new_(&make_loader_options), "fields"_a, "sample_ndim"_a.none(), "patch"_a,
           "stride"_a, "random_patches"_a.none(), "batch_size"_a, "drop_last"_a, "shuffle"_a,
           "window"_a.none(), "seed"_a, "edge"_a, "block"_a, "cache"_a.none(),
           "cache_size"_a.none());
  nb::class_<LoaderEpoch>(module, "Epoch")
      .def("next", &next_batch)
      .def("memory_wanted",
           [](const LoaderEpoch& running) { return running.epoch.memory_wanted(); })
      .def("supply", &supply_memory)
      .def("stop", &stop_epoch)
      .def("stats", [](const LoaderEpoch& running) { return to_dict(running.epoch.stats()); });
  nb::class_<Loader>(module, "Loader")
      .def_static("glob", &glob_urls)
      .def_static("open", &open_loader)
      .def("select", &select_samples, "indices"_a.none(), "weights"_a.none(),
           "store_weights"_a.none(), "samples"_a.none())
      .def("for_rank", &Loader::for_rank)
      .def("remainder", &Loader::remainder)
      .def_prop_ro("columns", &describe_columns)
      .def_prop_ro("samples", &Loader::samples)
      .def_prop_ro("batches", &Loader::batches)
      .def_prop_ro("window", &Loader::window)
      .def_prop_ro("fingerprint", &Loader::fingerprint)
      .def("locate", &Loader::locate)
      .def("start", &start_epoch)
      .def("read", &read_samples)
      .def("read_all", &read_all_samples);
}

}  // namespace headrace::python
