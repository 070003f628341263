#include "dataset/views/join_sources.h"

#include <algorithm>

#include "base/fail.h"
#include "base/input_limits.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "dataset/array_conversion.h"
#include "dataset/image/image_series.h"
#include "dataset/views/array_views.h"
#include "dataset/views/dataset_join.h"
#include "dataset/views/dataset_views.h"
#include "dataset/views/source_names.h"
#include "headrace/detail/url.h"
#include "meaning/conventions.h"
#include "node/glob.h"
#include "node/group_view.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// The sources of a join, for as long as its view lives. Locations share their options, since there
// may be a hundred thousand.
class SourceList {
 public:
  void add(const NodeOrLocation& source) {
    const auto* const location = std::get_if<Location>(&source);
    if (location == nullptr) {
      entries_.push_back({.node = std::make_shared<NodeOrLocation>(source)});
      return;
    }
    const Location* const last =
        entries_.empty() ? nullptr : std::get_if<Location>(entries_.back().node.get());
    const bool is_like_last = last != nullptr && last->options == location->options &&
                              !last->credentials && !location->credentials;
    entries_.push_back({location->url, is_like_last ? entries_.back().node
                                                    : std::make_shared<NodeOrLocation>(source)});
  }

  std::size_t size() const { return entries_.size(); }
  bool is_location(std::size_t number) const { return !entries_[number].url.empty(); }
  Location location(std::size_t number) const {
    Location location = std::get<Location>(*entries_[number].node);
    location.url = entries_[number].url;
    return location;
  }
  ArrayOrGroup handle(std::size_t number) const {
    const NodeOrLocation& node = *entries_[number].node;
    if (const auto* array = std::get_if<Array>(&node)) return *array;
    return std::get<Group>(node);
  }

 private:
  struct Entry {
    std::string url = {};  // Empty for an open array or group.
    std::shared_ptr<const NodeOrLocation> node;
  };
  std::vector<Entry> entries_;
};

// The name of a file without its endings, as the name of a channel.
std::string stem_of(const ArrayOrGroup& node) {
  const auto parent = std::visit([](const auto& own) { return parent_of(own.location()); }, node);
  const std::string name = parent ? utf8_or_latin1(parent->name) : "";
  return parse_integer(name) ? "" : name.substr(0, name.find('.'));
}

// Joins the sources along one axis, or a grid of them along several, innermost first.
class SourceJoiner {
 public:
  SourceJoiner(SourceList list, JoinRequest request, std::string name, Call& call)
      : list_(std::make_shared<const SourceList>(std::move(list))),
        request_(std::move(request)),
        name_(std::move(name)),
        call_(call),
        context_(call) {}

  ArrayOrGroup run(std::span<const GridAxis> axes) && {
    ArrayOrGroup joined = join(0, list_->size(), axes);
    context_.report();
    return joined;
  }

 private:
  // The sources of one join: each is one of the list, or the join of several.
  struct Level {
    std::size_t each() const { return count / axes.front().extent; }

    std::size_t first;
    std::size_t count;
    std::span<const GridAxis> axes;
  };

  ArrayOrGroup open(std::size_t number) const {
    return numbered_image(list_->is_location(number)
                              ? open_or_join(list_->location(number), Array::Mode::read, {}, call_)
                              : list_->handle(number),
                          request_.series, call_);
  }

  ArrayOrGroup join(std::size_t first, std::size_t count, std::span<const GridAxis> axes) {
    if (axes.empty()) return open(first);
    const Level level = {first, count, axes};
    const ArrayOrGroup node = source_at(level, 0);
    if (name_.empty())
      name_ = store_of(node).name() + (count > 1 ? fmt::format(" and {} more", count - 1) : "");
    if (const auto* array = std::get_if<Array>(&node)) return join_arrays(*array, level);
    return join_groups(std::get<Group>(node), level);
  }

  ArrayOrGroup source_at(const Level& level, std::size_t index) {
    return join(level.first + index * level.each(), level.each(), level.axes.subspan(1));
  }

  template <typename Node>
  Node source_like(const Node& first, const Level& level, std::size_t index) {
    ArrayOrGroup node = source_at(level, index);
    if (std::holds_alternative<Node>(node)) return std::get<Node>(std::move(node));
    const bool is_array = std::holds_alternative<Array>(node);
    fail(ErrorKind::invalid_argument, "{}: is {}, but {} is {}", store_of(node).name(),
         is_array ? "an array" : "a group", first.state().store->name(),
         is_array ? "a group" : "an array");
  }

  // The source's number in the list, if it can be opened again.
  std::optional<std::size_t> number_of(const Level& level, std::size_t index) const {
    const std::size_t number = level.first + index;
    return level.axes.size() == 1 && list_->is_location(number) ? std::optional(number)
                                                                : std::nullopt;
  }

  std::string label_of(const ArrayOrGroup& node, const Level& level, std::size_t index) const {
    const std::vector<std::string>& labels = level.axes.front().labels;
    if (!labels.empty()) return utf8_or_latin1(labels[index]);
    return request_.kind == JoinRequest::Kind::stack ? stem_of(node) : "";
  }

  // An inner join is named after its first source, for the errors of the outer one.
  std::string name_of(const ArrayOrGroup& first, const Level& level) const {
    return level.count == list_->size() ? name_ : store_of(first).name();
  }

  // Opens the array at `path` in a source. A member that consolidated metadata describes is opened
  // through its group, as it was the first time.
  std::shared_ptr<const SourceOpener> opener_for(const std::string& path, bool through_group) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<SourceOpener>& opener = openers_[path];
    if (opener) return opener;
    opener = std::make_shared<SourceOpener>();
    opener->location = [list = list_, path](std::size_t number) {
      return location_below(list->location(number), path);
    };
    opener->open = [list = list_, path, through_group, series = request_.series](std::size_t number,
                                                                                 Call& call) {
      const Location source = list->location(number);
      ArrayOrGroup node =
          open_any(through_group ? source : location_below(source, path), Array::Mode::read, call);
      if (const auto* group = std::get_if<Group>(&node)) node = open_member(*group, path, call);
      node = numbered_image(std::move(node), series, call);
      if (const auto* array = std::get_if<Array>(&node)) return *array;
      fail(ErrorKind::changed, "{}: has changed since it was opened. Open it again.",
           store_of(node).name());
    };
    return opener;
  }

  JoinAxis axis_in(const Array& first, const Meaning& meaning, const std::string& name) const {
    if (request_.kind == JoinRequest::Kind::stack) return {name};
    Meaning named = meaning;
    const std::vector<std::string> names = axis_names(request_.dims, {meaning.axes.size()});
    if (names.size() == meaning.axes.size()) rename_axes(named, first.shape(), names);
    const std::optional<int> found =
        request_.kind == JoinRequest::Kind::either
            ? find_axis(named.axes, name)
            : require_axis(named.axes, name, first.state().store->name());
    return {found ? named.axes[*found].name : name, found};
  }

  Array join_arrays(const Array& first, const Level& level) {
    if (!request_.filter.empty()) {
      fail(ErrorKind::invalid_argument, "{}: is an array, so it has no variables to choose",
           first.state().store->name());
    }
    const Meaning meaning = read_meaning(first, call_);
    // Looking above each source costs requests, and is spared if that says nothing of the first.
    const bool has_context = meaning != read_meaning(first.state().metadata);
    const JoinAxis axis = axis_in(first, meaning, level.axes.front().name);
    const std::size_t count = level.axes.front().extent;
    const auto opener = opener_for("", /*through_group=*/false);
    ArrayJoin join({.array = first, .meaning = meaning, .label = label_of(first, level, 0)}, count,
                   {axis, name_of(first, level), request_.common_type}, context_);
    context_.for_each_further_source(
        count, level.each(), first.state().store->remote(), [&](std::size_t index) {
          const Array array = source_like(first, level, index);
          const std::optional<std::size_t> number = number_of(level, index);
          join.add(index,
                   {array,
                    has_context || array.state().context ? read_meaning(array, call_)
                                                         : read_meaning(array.state().metadata),
                    number ? opener : nullptr, number.value_or(0), label_of(array, level, index)});
        });
    return joined_in_context(std::move(join).finish(), first, axis);
  }

  Group join_groups(const Group& first, const Level& level) {
    const MemberFilter filter = level.axes.size() == 1 ? request_.filter : MemberFilter();
    OpenDataset dataset(first, filter, OpenDataset::Detail::all, call_);
    const std::string& given = level.axes.front().name;
    const bool stacks = request_.kind == JoinRequest::Kind::stack || !dataset.find_axis_name(given);
    const bool is_concat = request_.kind == JoinRequest::Kind::concat;
    const std::string axis = !stacks || (is_concat && !dataset.variables.contains(given))
                                 ? dataset.require_axis_name(given)
                                 : given;
    const bool through_group = first.state().metadata.consolidated_metadata != nullptr;
    const std::size_t count = level.axes.front().extent;
    DatasetJoin join(
        std::move(dataset), label_of(first, level, 0), count, stacks,
        {{axis}, name_of(first, level), request_.common_type},
        [&](const std::string& path) { return opener_for(path, through_group); }, context_);
    context_.for_each_further_source(
        count, level.each(), first.state().store->remote(), [&](std::size_t index) {
          const Group group = source_like(first, level, index);
          const bool is_like_first =
              (group.state().metadata.consolidated_metadata != nullptr) == through_group;
          join.add(index, OpenDataset(group, filter, OpenDataset::Detail::members, call_),
                   is_like_first ? number_of(level, index) : std::nullopt,
                   label_of(group, level, index));
        });
    return std::move(join).finish();
  }

  const std::shared_ptr<const SourceList> list_;
  const JoinRequest request_;
  std::string name_;  // Set before any other thread starts.
  Call& call_;
  JoinContext context_;
  std::mutex mutex_;                                              // Guards `openers_`.
  std::map<std::string, std::shared_ptr<SourceOpener>> openers_;  // By path.
};

// Visits the locations in the file that "@name" stands for. Returns false if it is no such name.
bool for_each_listed(const Location& source, Call& call, FunctionRef<void(const Location&)> visit) {
  if (!source.url.starts_with('@') || source.url.size() == 1 ||
      os::status(os::absolute(source.url)))
    return false;
  // The options are for what the list names, and a local file takes none.
  Location file = source;
  file.url.erase(0, 1);
  if (url_scheme(file.url).empty()) file.options.clear();
  const std::optional<Parent> folder = parent_of(file);
  const std::shared_ptr<Store> store = open_store(folder ? folder->location : file);
  const std::string key = folder ? folder->name : "";
  const std::unique_ptr<Object> object = store->open(key, {}, call);
  if (!object) fail(ErrorKind::not_found, "{}: does not exist", store->name(key));
  std::vector<std::string> urls;
  try {
    if (object->size() > kMaxMetadataSize)
      fail(ErrorKind::invalid_argument, "is too large for a list");
    std::string text(object->size(), '\0');
    object->read(0, std::as_writable_bytes(std::span(text)), call);
    urls = parse_source_list(text);
    if (urls.empty()) fail(ErrorKind::invalid_argument, "lists no location");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_argument) throw;
    rethrow_with_name(store->name(key), error);
  }
  Location listed = source;
  for (std::string& url : urls) {
    listed.url = std::move(url);
    visit(url_scheme(listed.url).empty() ? Location(listed.url) : listed);
  }
  return true;
}

// Whether a name with ? or [ is that of an array or a group, in a bucket or inside a file too.
bool is_literal_name(const Location& location, Call& call) {
  if (location.url.find_first_of("?[") == std::string::npos ||
      location.url.find('*') != std::string::npos || url_scheme(location.url).starts_with("http")) {
    return false;
  }
  try {
    open_any(location, Array::Mode::read, call);
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    return error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::invalid_argument;
  }
}

void for_each_expanded(const Sources& sources, Call& call,
                       FunctionRef<void(const NodeOrLocation&)> visit) {
  if (sources.empty()) fail(ErrorKind::invalid_argument, "there is no source");
  const auto expand = [&](const Location& pattern) {
    if (has_fields(pattern.url) || is_literal_name(pattern, call))
      return visit(with_absolute_url(pattern));
    for_each_match(pattern, call, [&](const Location& match) { visit(match); });
  };
  for (const NodeOrLocation& source : sources) {
    call.check();
    const auto* const location = std::get_if<Location>(&source);
    if (location == nullptr) {
      visit(source);
    } else if (!for_each_listed(*location, call, expand)) {
      expand(*location);
    }
  }
}

ArrayOrGroup join_by_fields(Location pattern, const MemberFilter& filter, Call& call) {
  pattern = with_absolute_url(std::move(pattern));
  if (url_scheme(pattern.url).empty()) pattern.url = os::with_slashes(pattern.url);
  while (pattern.url.ends_with('/')) pattern.url.pop_back();
  Location source = pattern;
  source.url = fields_as_wildcards(pattern.url);
  std::vector<std::string> urls;
  for_each_match(source, call, [&](const Location& match) { urls.push_back(match.url); });
  const FieldGrid grid = arrange_by_fields(pattern.url, urls);
  for (const std::string& warning : grid.warnings) call.warn(warning);
  SourceList list;
  for (const std::size_t index : grid.order) {
    source.url = std::move(urls[index]);
    list.add(source);
  }
  return SourceJoiner(std::move(list), {.kind = JoinRequest::Kind::either, .filter = filter},
                      pattern.url, call)
      .run(grid.axes);
}

}  // namespace

Sources expand_sources(const Sources& sources, Call& call) {
  Sources expanded;
  for_each_expanded(sources, call,
                    [&](const NodeOrLocation& source) { expanded.push_back(source); });
  return expanded;
}

ArrayOrGroup join_sources(const Sources& sources, const JoinRequest& request, Call& call) {
  if (request.axis.empty()) fail(ErrorKind::invalid_argument, "a join needs the name of its axis");
  if (request.kind == JoinRequest::Kind::stack && parse_integer(request.axis)) {
    fail(ErrorKind::invalid_argument, "stack needs a name for its new axis, such as c, not {}",
         request.axis);
  }
  SourceList list;
  for_each_expanded(sources, call, [&](const NodeOrLocation& source) { list.add(source); });
  const auto* const only = sources.size() == 1 ? std::get_if<Location>(sources.data()) : nullptr;
  const std::array<GridAxis, 1> axis = {{{request.axis, list.size()}}};
  return SourceJoiner(std::move(list), request, only != nullptr ? redact_url(only->url) : "", call)
      .run(axis);
}

ArrayOrGroup open_or_join(const Location& location, Array::Mode mode, const MemberFilter& filter,
                          Call& call) {
  try {
    return open_any(location, mode, call);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found || url_scheme(location.url).starts_with("http")) throw;
    if (location.url.find('*') != std::string::npos && !has_fields(location.url))
      fail(error.kind(), "{}. To open all that a pattern matches, use concat or stack.",
           error.what());
    if (!has_fields(location.url)) throw;
  }
  if (mode != Array::Mode::read)
    fail(ErrorKind::permission, "{}: is a join, which can only be read", location.url);
  return join_by_fields(location, filter, call);
}

RunOptions without_progress(RunOptions run) {
  run.progress = {};
  return run;
}

}  // namespace headrace
