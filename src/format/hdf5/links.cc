#include "format/hdf5/links.h"

#include "base/fail.h"
#include "base/input_limits.h"
#include "base/strings.h"

namespace headrace::hdf5 {
namespace {

// A path that goes through more soft links is taken to be a cycle.
constexpr int kMaxSoftLinks = 32;

#if H5_VERSION_GE(1, 12, 0)
using LinkInfo = H5L_info2_t;
constexpr auto& iterate_links = H5Literate2;
constexpr auto& get_link_info = H5Lget_info2;

haddr_t address_in(hid_t group, const LinkInfo& link) {
  haddr_t address = HADDR_UNDEF;
  checked(H5VLnative_token_to_addr(group, link.u.token, &address));
  return address;
}
#else
using LinkInfo = H5L_info_t;
constexpr auto& iterate_links = H5Literate;
constexpr auto& get_link_info = H5Lget_info;

haddr_t address_in(hid_t /*group*/, const LinkInfo& link) { return link.u.address; }
#endif

Handle follow_all(hid_t group, std::string_view path, int& soft_links);

Handle follow_one(hid_t group, const std::string& name, int& soft_links) {
  if (!is_group(group) || checked(H5Lexists(group, name.c_str(), H5P_DEFAULT)) == 0) return {};
  LinkInfo link = {};
  checked(get_link_info(group, name.c_str(), &link, H5P_DEFAULT));
  if (link.type == H5L_TYPE_HARD) return Handle(H5Oopen(group, name.c_str(), H5P_DEFAULT));

  std::string target(link.u.val_size + 2, '\0');
  checked(H5Lget_val(group, name.c_str(), target.data(), link.u.val_size, H5P_DEFAULT));
  if (link.type != H5L_TYPE_SOFT) {
    // An external link's value is a byte of flags, then the file's name.
    fail(ErrorKind::unsupported,
         "'{:.80}' is an external link, and those are not followed. Open '{:.200}' itself.", name,
         target.c_str() + 1);
  }
  if (++soft_links > kMaxSoftLinks) {
    fail(ErrorKind::unsupported,
         "the soft link '{:.80}' leads round in a circle, or through more than {} others", name,
         kMaxSoftLinks);
  }
  target.resize(target.find('\0'));
  return follow_all(group, target, soft_links);
}

Handle follow_all(hid_t group, std::string_view path, int& soft_links) {
  Handle object(H5Oopen(group, path.starts_with('/') ? "/" : ".", H5P_DEFAULT));
  for (const std::string_view name : split(path, '/')) {
    if (name.empty() || name == ".") continue;
    if (name.find('\0') != std::string_view::npos) return {};
    object = follow_one(object, std::string(name), soft_links);
    if (object.empty()) break;
  }
  return object;
}

}  // namespace

std::vector<Link> links_of(hid_t group) {
  struct Listing {
    std::vector<Link> links;
    std::size_t size = 0;
    CallbackGuard callback;
  } listing;
  const auto collect = [](hid_t parent, const char* name, const LinkInfo* link, void* state) {
    Listing& to = *static_cast<Listing*>(state);
    return to.callback.run([&] {
      to.links.push_back(
          {name, link->type == H5L_TYPE_HARD ? address_in(parent, *link) : HADDR_UNDEF});
      to.size += sizeof(Link) + to.links.back().name.size();
      if (to.size > kMaxMetadataSize) {
        fail(ErrorKind::unsupported, "a group's names take more than the {} MiB that are supported",
             kMaxMetadataSize / kMiB);
      }
    });
  };
  unsigned order = 0;
  checked(H5Pget_link_creation_order(Handle(H5Gget_create_plist(group)), &order));
  const H5_index_t index =
      (order & H5P_CRT_ORDER_TRACKED) != 0 ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME;
  const herr_t status = iterate_links(group, index, H5_ITER_INC, nullptr, collect, &listing);
  listing.callback.rethrow();
  checked(status);
  return std::move(listing.links);
}

Handle follow(hid_t group, std::string_view path) {
  int soft_links = 0;
  return follow_all(group, path, soft_links);
}

}  // namespace headrace::hdf5
