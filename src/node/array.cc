#include "headrace/array.h"

#include "base/strings.h"
#include "cache/cached_read.h"
#include "engine/selected_region.h"
#include "engine/write_job.h"
#include "format/new_array.h"
#include "format/node.h"
#include "headrace/detail/array_properties.h"
#include "headrace/detail/read_without_stats.h"
#include "headrace/text.h"
#include "node/array_state.h"
#include "node/consolidation.h"
#include "node/open.h"
#include "node/overlap.h"
#include "node/parent_group.h"
#include "node/resize.h"
#include "node/sink.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// A source with fewer objects than this is not listed, since opening each of them is quicker.
constexpr std::int64_t kMinObjectsToList = 256;

void refuse_npy(const Array::State& state, std::string_view what) {
  if (state.metadata.format != Format::npy) return;
  fail(ErrorKind::unsupported, "{}: a .npy file {}. Copy it to Zarr for that.", state.store->name(),
       what);
}

// Throws unless the array's metadata is still current and can be changed safely.
void require_changeable(const Array::State& state, Call& call) {
  if (const auto& watch = state.metadata.watch)
    watch->check(*state.store, state.metadata, MetadataWatch::Use::write, call);
  require_safe_merges(*state.store, call);
}

std::string folder_of(const Array::State& state) { return state.store->folder().value_or(""); }

void write_values(const Array::State& state, const SourceValues& source_values,
                  const ArrayRegion& target, JobGroup& jobs) {
  target.require_current(jobs.call(), MetadataWatch::Use::write);
  const auto sink =
      choose_sink(state.location, target, source_values.fill(), Sink::Use::update, jobs.call());
  WriteJob writer(source_values, sink->target(target), jobs, sink->needs().memory);
  sink->begin(jobs.limits().sync());
  writer.run("writing");
  sink->complete({});
}

// Creates a .npy file. That format has no fill value, so any fill other than zero is written out.
void create_npy(const Location& location, Store& store, ArraySpec spec, Call& call) {
  if (!store.folder()) {
    fail(ErrorKind::unsupported,
         "{}: a .npy file can be written in parts only on a local disk. Copy an array to it "
         "instead.",
         store.name());
  }
  // The default chunks and codec of a new array were not asked for, so they must not be refused.
  if (spec.layout.chunks.rule == Blocking::Rule::automatic) spec.layout.chunks = {};
  if (spec.layout.codec == "blosc-zstd:1") spec.layout.codec = "keep";
  const Metadata metadata = new_metadata(spec, Format::npy, call);
  check_fill_size(spec);
  const Fill fill(spec.fill_value, spec.type);
  JobGroup jobs(call, "call");
  const SelectedRegion target(ArrayRegion(store, metadata), Selection());
  const SourceValues source_values(repeated(fill.value().data(), target.region.count.rank()),
                                   target.region);
  const auto sink =
      choose_sink(location, target.region, source_values.fill(), Sink::Use::create, call);
  sink->prepare({.job = {.job = identity_of("create"), .source = "nothing"},
                 .resumable = false,
                 .overwrite = spec.overwrite});
  std::optional<WriteJob> writer;
  if (fill != metadata.fill && !target.region.all().empty()) {
    writer.emplace(source_values, sink->target(target.region), jobs);
  }
  sink->begin(jobs.limits().sync());
  if (writer) writer->run("writing", sink->journal());
  sink->complete({});
}

void read_into(const Array::State& state, const Selection& selection, const MutableView& out,
               JobGroup& jobs) {
  const SelectedRegion selected(state.region(), selection);
  const ArrayRegion& region = selected.region;
  const Metadata& metadata = state.metadata;
  const auto characters = string_arena_for(out);
  MemoryReceiver receiver(values_of(out, selected), Dims(region.count.rank(), 0), metadata.type,
                          metadata.fill.value(), characters.get());
  read_values(region, state.store, receiver, jobs);
}

}  // namespace

Array::Array(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Array Array::open(const Location& location, Mode mode, const RunOptions& run) {
  Call call(run);
  return open_array(location, call, mode);
}

Array Array::create(const Location& location, const ArraySpec& spec, const RunOptions& run) {
  Call call(run);
  const bool sync = CallLimits(call, "call").sync();
  refuse_inside_file(location, call);
  std::shared_ptr<Store> store = open_store(location);
  const ParentGroup parent_group(location, call);
  const Format format = parent_group.choose_format(spec.layout);
  if (format == Format::npy) {
    create_npy(location, *store, spec, call);
    return open(location, Mode::read_write, run);
  }
  Metadata metadata = new_metadata(spec, format, call);
  const WriteIntent intent = {.job = {.job = identity_of("create"),
                                      .target_version = identity_of(metadata_text(metadata)),
                                      .source = "nothing"},
                              .resumable = false,
                              .overwrite = spec.overwrite,
                              .for_each_array = [&](auto visit) { visit(metadata); }};
  const bool has_two_documents =
      metadata.format == Format::zarr2 && (!metadata.dims.empty() || metadata.attributes != "{}");
  // Overwriting, or writing two documents, takes several steps and so needs a journal.
  if (decide_start(*store, intent, call).record.clearing || has_two_documents) {
    ClaimedDestination(*store, intent, sync, call).complete(&metadata);
  } else if (!write_metadata(*store, metadata, /*exclusive=*/true, {.durable = sync}, call)) {
    fail(ErrorKind::already_exists, "{}: someone else has just created an array here",
         store->name());
  }
  parent_group.add_member(format, sync, call);
  metadata.watch = std::make_shared<MetadataWatch>();
  return Array(std::make_shared<State>(
      State{with_absolute_url(location), Mode::read_write, store, std::move(metadata)}));
}

const Location& Array::location() const { return state_->location; }
Array::Mode Array::mode() const { return state_->mode; }
std::string Array::format() const { return format_name(state_->metadata.format); }
Shape Array::shape() const { return state_->metadata.grid.shape.to_shape(); }
DataType Array::type() const { return state_->metadata.type; }
Shape Array::chunks() const { return state_->metadata.grid.chunks.to_shape(); }
std::optional<Shape> Array::shards() const { return state_->metadata.shards(); }
std::string Array::codec() const { return state_->metadata.codecs.label_without_checksum(); }
bool Array::checksum() const { return state_->metadata.codecs.has_checksum(); }
DimensionNames Array::dims() const { return state_->metadata.dims; }
std::string Array::attributes() const { return state_->metadata.attributes; }

std::string attribute_types(const Array& array) { return array.state().metadata.attribute_types; }

bool supports_partial_chunk_reads(const Array& array) {
  return array.state().metadata.codecs.traits().can_decode_part;
}

std::optional<std::vector<std::byte>> Array::fill_value() const {
  if (!state_->metadata.fill_stated) return std::nullopt;
  const Bytes stated = state_->metadata.fill.stated();
  return std::vector(stated.begin(), stated.end());
}

Shape Array::selected_shape(const Selection& selection) const {
  return SelectedRegion(state_->region(), selection).shape();
}

Stats Array::read(const Selection& selection, const MutableView& out, const RunOptions& run) const {
  Call call(run);
  JobGroup jobs(call, "read");
  read_into(*state_, selection, out, jobs);
  return jobs.monitor().stats();
}

void read_without_stats(const Array& array, const Selection& selection, const MutableView& out,
                        const RunOptions& run) {
  Call call(run);
  JobGroup jobs(call, "read");
  read_into(array.state(), selection, out, jobs);
}

Stats Array::write(const Selection& selection, const View& values, const RunOptions& run) const {
  require_writable(*state_);
  Call call(run);
  JobGroup jobs(call, "write", folder_of(*state_));
  const SelectedRegion target(state_->region(), selection);
  const SourceValues source_values(values_of(values, target), target.region);
  if (!target.region.all().empty()) write_values(*state_, source_values, target.region, jobs);
  return jobs.monitor().stats();
}

Stats Array::write(const Selection& selection, const Array& values, const RunOptions& run) const {
  require_writable(*state_);
  Call call(run);
  JobGroup jobs(call, "write", folder_of(*state_));
  SelectedRegion target(state_->region(), selection);
  SelectedRegion source(values.state_->region(), Selection());
  require_no_overlap(*values.state_->store, *state_->store);
  require_same_values(values.type(), source.shape(), target);
  if (!target.region.all().empty()) {
    align(source, target);
    const ArrayRegion& from = source.region;
    const bool list = from.objects(from.all()).volume() >= kMinObjectsToList;
    from.require_current(call);
    ObjectListing listing;
    if (list) listing = list_objects(from, /*details=*/false, jobs.limits().memory(), call);
    const SourceValues source_values(from, std::move(listing), call);
    write_values(*state_, source_values, target.region, jobs);
    from.require_current(call);
  }
  return jobs.monitor().stats();
}

void Array::resize(const Shape& shape, const RunOptions& run) {
  require_writable(*state_);
  refuse_npy(*state_, "cannot be resized");
  Call call(run);
  JobGroup jobs(call, "resize", folder_of(*state_));
  check_shape(shape, type().size);
  if (shape.size() != this->shape().size()) {
    fail(ErrorKind::invalid_argument, "{}: a resize cannot turn {} into {}", state_->store->name(),
         counted_axes(this->shape().size()), shape.size());
  }
  require_changeable(*state_, call);
  resize_array(*state_->store, shape, jobs, [&](const Metadata& metadata) {
    state_ =
        std::make_shared<State>(State{state_->location, state_->mode, state_->store, metadata});
  });
  refresh_consolidated(state_->location, state_->metadata.format, jobs.limits().sync(), call);
}

std::int64_t Array::grow(int axis, std::int64_t count, const RunOptions& run) {
  require_writable(*state_);
  refuse_npy(*state_, "cannot be resized");
  if (axis < 0 || axis >= std::ssize(shape()) || count < 0) {
    fail(ErrorKind::invalid_argument, "{}: has {}, so axis {} cannot grow by {}",
         state_->store->name(), counted_axes(shape().size()), axis, count);
  }
  Call call(run);
  JobGroup jobs(call, "resize", folder_of(*state_));
  require_changeable(*state_, call);
  State grown = *state_;
  grown.metadata = grow_array(*grown.store, shape(), axis, count, jobs);
  state_ = std::make_shared<State>(std::move(grown));
  refresh_consolidated(state_->location, state_->metadata.format, jobs.limits().sync(), call);
  return shape()[axis] - count;
}

void Array::update_attributes(const std::string& set, const std::vector<std::string>& remove,
                              const RunOptions& run) {
  require_writable(*state_);
  refuse_npy(*state_, "has no attributes");
  Call call(run);
  State changed = *state_;
  const bool sync = CallLimits(call, "call").sync();
  require_changeable(changed, call);
  changed.metadata =
      update_stored_attributes(*changed.store, changed.metadata, set, remove, sync, call);
  state_ = std::make_shared<State>(std::move(changed));
  refresh_consolidated(state_->location, state_->metadata.format, sync, call);
}

}  // namespace headrace
