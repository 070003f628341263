#include "support/arrays.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "copy/driver.h"
#include "format/new_array.h"
#include "format/node.h"
#include "node/array_state.h"

namespace headrace {
namespace {

std::string random_compressor(Rng& rng) {
  const auto level = rng.between(1, 5);
  if (rng.one_in(3)) {
    return fmt::format(R"({{"id": "{}", "level": {}}})", rng.pick({"zstd", "gzip", "zlib"}), level);
  }
  return fmt::format(
      R"({{"id": "blosc", "cname": "{}", "clevel": {}, "shuffle": {}, "blocksize": {}}})",
      rng.pick({"lz4", "lz4", "lz4", "zstd", "zstd", "blosclz"}), level, rng.pick({0, 1, 1, 1, 2}),
      rng.pick({0, 0, 256, 1000, 4096}));
}

std::string random_codecs(Rng& rng, std::size_t rank, bool zarr2) {
  std::vector<std::string> codecs;
  if (rank > 1 && rng.one_in(3)) {
    Shape order(rank);
    std::iota(order.rbegin(), order.rend(), 0);
    for (std::size_t i = 1; i < rank && !zarr2; ++i)
      std::swap(order[i], order[rng.between(0, static_cast<std::int64_t>(i))]);
    codecs.push_back(
        fmt::format(R"({{"name": "transpose", "configuration": {{"order": {}}}}})", order));
  }
  codecs.push_back(fmt::format(R"({{"name": "bytes", "configuration": {{"endian": "{}"}}}})",
                               rng.one_in(4) ? "big" : "little"));
  if (!rng.one_in(5)) codecs.push_back(random_compressor(rng));
  if (!zarr2 && rng.one_in(12)) codecs.push_back(random_compressor(rng));
  if (!zarr2 && rng.one_in(6)) codecs.emplace_back(R"({"name": "crc32c"})");
  return fmt::format("[{}]", fmt::join(codecs, ", "));
}

Node node_in(Store& store, const CopyOptions& options, Call& call) {
  return {std::shared_ptr<Store>(std::shared_ptr<Store>(), &store),
          options.at ? std::optional(require_array(store, call)) : std::nullopt};
}

copying::CopySpec spec_of(const CopySource& source, const Node& node, const CopyOptions& options,
                          Call& call) {
  return std::holds_alternative<Group>(source) || options.pyramid
             ? copying::build_copy_spec(source, node.store->name(), options, call)
             : copying::build_array_spec(source, node, /*joins_group=*/false, options, call);
}

}  // namespace

Array open_in(const std::shared_ptr<Store>& store) {
  // An Array can be made only from a location, so this makes a placeholder and points it at the
  // store.
  const std::string placeholder = "memory://scrap/" + store->identity() +
                                  std::to_string(Clock::now().time_since_epoch().count());
  Array array = Array::create(placeholder, {.shape = {1}});
  auto& state = const_cast<Array::State&>(array.state());
  Call call;
  state.metadata = require_array(*store, call);
  state.store = store;
  return array;
}

Array create_in(const std::shared_ptr<Store>& store, const ArraySpec& spec) {
  Call call;
  const Metadata metadata = new_metadata(spec, choose_format(spec.layout.format, ""), call);
  HEADRACE_ASSERT(write_metadata(*store, metadata, true, {.durable = true}, call));
  return open_in(store);
}

Array store_in(const std::shared_ptr<Store>& store, const DenseArray& values,
               const Layout& layout) {
  Array array = create_in(store, {.shape = values.shape, .type = values.type, .layout = layout});
  array.write({}, values.view());
  return array;
}

Stats copy_to(Store& store, const CopySource& source, const CopyOptions& options,
              const RunOptions& run) {
  Call call(run);
  const Node node = node_in(store, options, call);
  return copying::run(spec_of(source, node, options, call), "memory://unused", node.store, options,
                      call);
}

Plan plan_to(Store& store, const CopySource& source, const CopyOptions& options,
             const RunOptions& run) {
  Call call(run);
  const Node node = node_in(store, options, call);
  return copying::plan(spec_of(source, node, options, call), "memory://unused", node.store, options,
                       call);
}

DenseArray read_all(const Array& array, const Selection& selection) {
  // Not zeros, so that a value which is never delivered shows.
  DenseArray dense = DenseArray::filled(array.selected_shape(selection), array.type());
  std::ranges::fill(dense.bytes, std::byte{0xee});
  array.read(selection, {dense.bytes.data(), dense.type, dense.shape});
  return dense;
}

DenseArray noise(const Shape& shape, const DataType& type, std::uint64_t seed) {
  DenseArray dense = DenseArray::filled(shape, type);
  dense.bytes = Rng(seed).bytes(dense.bytes.size());
  std::byte* const bytes = dense.bytes.data();
  for (std::size_t i = 0; i < dense.bytes.size(); i += 2)
    bytes[i] = static_cast<std::byte>(1 + i / 512 % 7);
  return dense;
}

DataType random_type(Rng& rng) {
  return DataType::parse(
      rng.pick({"u1", "i2", "u2", "f2", "i4", "f4", "u8", "f8", "c8", "c16", "V3", "V24"}));
}

Shape random_shape(Rng& rng, int rank, std::int64_t values) {
  const auto side =
      static_cast<std::int64_t>(std::pow(static_cast<double>(values), 1.0 / std::max(rank, 1)));
  Shape shape(static_cast<std::size_t>(rank));
  for (std::int64_t& extent : shape)
    extent = rng.one_in(8) ? 1 : rng.between(side / 2 + 1, side * 3 / 2 + 1);
  return shape;
}

Layout random_layout(Rng& rng, const Shape& shape) {
  const bool zarr2 = rng.one_in(3);
  Layout layout = {.format = zarr2 ? "zarr2" : "zarr3", .shards = Blocking::Rule::none};
  Shape chunks;
  Shape shards;
  for (const std::int64_t extent : shape) {
    const std::int64_t parts = rng.between(1, shape.size() > 2 ? 4 : 9);
    chunks.push_back(std::max<std::int64_t>(1, extent / parts + rng.between(-1, 2)));
    shards.push_back(chunks.back() * rng.between(1, 4));
  }
  layout.chunks = chunks;
  if (!zarr2 && !rng.one_in(3)) layout.shards = shards;
  layout.codec = random_codecs(rng, shape.size(), zarr2);
  return layout;
}

Selection random_selection(Rng& rng, const Shape& shape, bool drops) {
  Selection selection;
  for (const std::int64_t extent : shape) {
    const std::int64_t start = rng.one_in(3) ? 0 : rng.between(0, (extent - 1) / 2);
    const std::int64_t stop = rng.one_in(3) ? extent : rng.between(start + 1, extent);
    if (drops && rng.one_in(8)) {
      selection.emplace_back(start);
    } else {
      selection.emplace_back(
          Slice{start, stop, rng.one_in(5) ? rng.between(2, extent / 2 + 2) : 1});
    }
  }
  return selection;
}

DenseArray write_random_parts(Rng& rng, const Array& array) {
  DenseArray model = DenseArray::filled(array.shape(), array.type(),
                                        array.fill_value().value_or(std::vector<std::byte>()));
  const bool all = rng.one_in(2);
  for (std::int64_t left = all ? 1 : rng.between(0, 3); left > 0; --left) {
    const Selection part = all ? Selection() : random_selection(rng, model.shape, true);
    const DenseArray values =
        noise(array.selected_shape(part), model.type, rng.between(0, 1 << 30));
    array.write(part, values.view());
    model.assign(part, values);
  }
  return model;
}

}  // namespace headrace
