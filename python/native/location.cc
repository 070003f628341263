#include "headrace/location.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include <memory>

#include "bindings.h"
#include "call_scope.h"
#include "convert.h"
#include "external_store.h"
#include "headrace/detail/url.h"
#include "headrace/error.h"

namespace headrace::python {
namespace {

StorageOptions fetch_credentials(nb::handle function) {
  const GilAcquire gil;
  try {
    return nb::cast<StorageOptions>(call(function, nb::tuple()));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) {
      CallScope::end_with_current_exception();
      throw Error(ErrorKind::interrupted, "interrupted while asking for credentials");
    }
    // The exception's own text may quote a secret.
    throw Error(ErrorKind::permission, std::string("the credentials callable failed with ") +
                                           nb::type_name(error.type()).c_str() +
                                           ". Check that it returns a dict of strings.");
  } catch (const nb::cast_error&) {
    throw Error(ErrorKind::permission, "the credentials callable returned text that is not UTF-8");
  }
}

Location make_location(const nb::bytes& url, StorageOptions options, nb::object credentials,
                       nb::object store) {
  Location location(to_string(url), std::move(options));
  if (!store.is_none()) location.store = to_external_store(std::move(store));
  if (!credentials.is_none()) {
    // The library copies and destroys the function on any thread, without the GIL.
    const std::shared_ptr<PyObject> function(credentials.release().ptr(), drop_reference);
    location.credentials = [function] { return fetch_credentials(function.get()); };
  }
  return location;
}

}  // namespace

void bind_location(nb::module_& module) {
  nb::class_<Location>(module, "Location")
      .def(nb::new_(&make_location), nb::arg("url"), nb::arg("options"),
           nb::arg("credentials").none(), nb::arg("store").none())
      .def("with_url", [](Location location, const nb::bytes& url) {
        location.url = to_string(url);
        return location;
      });
  module.def("url_scheme", [](const nb::bytes& url) { return url_scheme(to_string(url)); });
  module.def("absolute_url",
             [](const nb::bytes& url) { return to_bytes(absolute_url(to_string(url))); });
  module.def("url_below", [](const nb::bytes& url, const nb::bytes& path) {
    return to_bytes(url_below(to_string(url), to_string(path)));
  });
  module.def("is_npy_destination", [](const nb::bytes& url, const std::string& format) {
    return is_npy_destination(to_string(url), format);
  });
  module.def("archive_extension",
             [](const nb::bytes& url) { return archive_extension(to_string(url)); });
  module.def("redact_url",
             [](const nb::bytes& url) { return to_bytes(redact_url(to_string(url))); });
}

}  // namespace headrace::python
