#include "copy/spec/array_metadata.h"

#include <exception>

#include "base/fingerprint.h"
#include "copy/spec/layout_fitter.h"
#include "format/new_array.h"
#include "format/node.h"

namespace headrace::copying {
namespace {

// Returns the source's metadata with the model's dimension names, attributes and fill value.
Metadata modelled_source(const ArrayModel& array) {
  Metadata source = *array.stored();
  const std::vector<int> kept = array.kept_axes();
  source.dims.assign(array.dims.empty() ? 0 : source.grid.rank(), std::nullopt);
  for (std::size_t at = 0; at < array.dims.size(); ++at) source.dims[kept[at]] = array.dims[at];
  source.attributes = array.attributes;
  if (array.fill) {
    source.fill = *array.fill;
    source.fill_stated = array.fill_stated;
  }
  return source;
}

class ArrayMetadataBuilder {
 public:
  ArrayMetadataBuilder(DatasetModel& dataset, const Layout& layout, const CopySpecHooks& hooks,
                       FunctionRef<void(std::uint64_t)> charge, Call& call)
      : dataset_(dataset), fitter_(dataset, layout), hooks_(hooks), charge_(charge), call_(call) {}

  std::vector<NewArray> run() && {
    for (const auto& [path, array] : dataset_.arrays) {
      call_.check();
      Metadata metadata;
      try {
        metadata = build_metadata(path, array);
      } catch (const Error& error) {
        rethrow_with_name(dataset_.name(path), error);
      }
      std::visit([&, &at = path, &select = array.select](
                     const auto& source) { add({at, source, select}, metadata); },
                 array.source);
      for (const ArrayModel::Level& level : array.levels) {
        metadata = halved_metadata(metadata, level.halving);
        add({level.path, level.halving}, metadata);
      }
    }
    if (codec_error_ && !codec_suits_any_) std::rethrow_exception(codec_error_);
    return std::move(arrays_);
  }

 private:
  Metadata build_metadata(const std::string& path, const ArrayModel& array) {
    Layout layout = fitter_.fit(path, array);
    if (hooks_.layout && array.stored() != nullptr) {
      layout = hooks_.layout(path, modelled_source(array), layout);
    }
    Metadata metadata = with_suitable_codec(path, array, layout);
    const bool of_image =
        array.role == ArrayModel::Role::image || array.role == ArrayModel::Role::level;
    if (of_image) metadata.keys.separator = '/';
    return metadata;
  }

  // If the requested codec does not suit this array, the array keeps its own, with a warning. run()
  // throws only if the codec suits no array at all.
  Metadata with_suitable_codec(const std::string& path, const ArrayModel& array, Layout layout) {
    const auto make = [&] { return modelled_metadata(array, dataset_, layout, call_); };
    try {
      Metadata metadata = make();
      codec_suits_any_ = true;
      return metadata;
    } catch (const Error&) {
      if (layout.codec == "keep") throw;
      if (!codec_error_) codec_error_ = std::current_exception();
    }
    layout.codec = "keep";
    Metadata metadata = make();
    dataset_.warnings.add(path,
                          "the codec that was asked for does not suit it, so it keeps its own");
    return metadata;
  }

  // Appends the array. Arrays with identical metadata share one object, to save memory.
  void add(NewArray array, const Metadata& metadata) {
    const std::string text = metadata_text(metadata);
    std::shared_ptr<const Metadata>& shared =
        shared_metadata_[fingerprint(text + metadata.attributes)];
    if (!shared || shared->attributes != metadata.attributes || metadata_text(*shared) != text) {
      charge_(sizeof(Metadata) + 2 * text.size());
      shared = std::make_shared<const Metadata>(metadata);
    }
    charge_(2 * sizeof(NewArray) + array.path.size());
    array.metadata = shared;
    arrays_.push_back(std::move(array));
  }

  DatasetModel& dataset_;
  const LayoutFitter fitter_;
  const CopySpecHooks& hooks_;
  FunctionRef<void(std::uint64_t)> charge_;
  Call& call_;
  std::vector<NewArray> arrays_;
  std::map<std::uint64_t, std::shared_ptr<const Metadata>> shared_metadata_;  // By fingerprint.
  bool codec_suits_any_ = false;
  std::exception_ptr codec_error_;
};

}  // namespace

Metadata modelled_metadata(const ArrayModel& array, const DatasetModel& dataset,
                           const Layout& layout, const Call& call) {
  if (array.stored() == nullptr) {
    return new_metadata({.shape = array.shape,
                         .type = array.type(),
                         .layout = layout,
                         .dims = array.dims,
                         .attributes = array.attributes},
                        dataset.format, call);
  }
  Metadata source = modelled_source(array);
  // Attributes that keep NaN and Infinity bypass copied_metadata().
  if (dataset.keeps_non_finite()) source.attributes = "{}";
  // Axes that were put in an image's order are also stored in it.
  if (array.reordered) source.order = c_order(source.grid.rank());
  Metadata metadata =
      copied_metadata(source, array.kept_axes(), array.shape, layout, dataset.format, call);
  if (dataset.keeps_non_finite()) metadata.attributes = array.attributes;
  return metadata;
}

std::vector<NewArray> build_new_arrays(DatasetModel& dataset, const Layout& layout,
                                       const CopySpecHooks& hooks,
                                       FunctionRef<void(std::uint64_t)> charge, Call& call) {
  return ArrayMetadataBuilder(dataset, layout, hooks, charge, call).run();
}

}  // namespace headrace::copying
