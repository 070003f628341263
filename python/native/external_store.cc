#include "external_store.h"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "call_scope.h"
#include "convert.h"
#include "headrace/error.h"

namespace headrace::python {
namespace {

// The library copies and destroys it on any thread, without the GIL.
using SharedObject = std::shared_ptr<PyObject>;

SharedObject share(nb::object object) { return {object.release().ptr(), drop_reference}; }

// Runs `step` with the GIL.
template <typename Step>
auto in_python(const Step& step) {
  const GilAcquire gil;
  try {
    return step();
  } catch (const nb::python_error& error) {
    throw to_error(error, "the store");
  }
}

// Waits for a Request of the adapter. Needs the GIL.
nb::object result_of(const nb::object& request, const ExternalStore::Poll& poll) {
  while (!nb::cast<bool>(call(request.attr("wait"), nb::tuple()))) {
    try {
      const GilRelease released;
      poll();
    } catch (...) {
      call(request.attr("cancel"), nb::tuple());
      throw;
    }
  }
  return call(request.attr("result"), nb::tuple());
}

// Copies an array of bytes to the start of `out`, and returns whether it fills that.
bool copy_bytes(nb::handle array, std::span<std::byte> out) {
  const Buffer buffer(array, "u1", Buffer::Access::read);
  const View view = buffer.view();
  const auto size = static_cast<std::size_t>(view.shape.at(0));
  const GilRelease released;
  std::copy_n(static_cast<const std::byte*>(view.data), std::min(size, out.size()), out.data());
  return size == out.size();
}

class PythonStore final : public ExternalStore {
 public:
  explicit PythonStore(nb::object adapter)
      : traits_{nb::cast<bool>(adapter.attr("read_only")),
                nb::cast<bool>(adapter.attr("is_private")),
                nb::cast<bool>(adapter.attr("needs_metadata_first"))},
        adapter_(share(std::move(adapter))) {}

  Traits traits() const override { return traits_; }

  std::optional<std::uint64_t> open(const std::string& key, std::span<std::byte> head,
                                    bool from_end, const Poll& poll) override {
    return in_python([&]() -> std::optional<std::uint64_t> {
      const nb::object found = result_of(start("open", key, head.size(), from_end), poll);
      if (found.is_none()) return std::nullopt;
      copy_bytes(found[1], head);
      return nb::cast<std::uint64_t>(found[0]);
    });
  }

  bool read(const std::string& key, std::uint64_t offset, std::span<std::byte> out,
            const Poll& poll) override {
    return in_python([&] {
      const nb::object bytes = result_of(start("read", key, offset, out.size()), poll);
      return !bytes.is_none() && copy_bytes(bytes, out);
    });
  }

  void write(const std::string& key, std::size_t size,
             const std::function<void(std::span<std::byte>)>& fill, const Poll& poll) override {
    in_python([&] {
      const nb::object bytes =
          nb::steal(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
      if (!bytes.is_valid()) throw nb::python_error();
      auto* const data = reinterpret_cast<std::byte*>(PyBytes_AsString(bytes.ptr()));
      {
        const GilRelease released;
        fill({data, size});
      }
      result_of(start("write", key, bytes), poll);
    });
  }

  void erase(const std::string& key, const Poll& poll) override {
    in_python([&] { result_of(start("erase", key), poll); });
  }

  NextPage list(const std::string& prefix, bool recursive, bool with_sizes) override {
    return in_python([&]() -> NextPage {
      nb::object function = start("list", prefix, recursive, with_sizes);
      if (function.is_none()) return {};
      return [next = share(std::move(function))](const Poll& poll) {
        return in_python([&] {
          std::vector<Entry> page;
          for (const nb::handle entry : result_of(call(next.get(), nb::tuple()), poll)) {
            page.push_back({nb::cast<std::string>(entry[0]), nb::cast<bool>(entry[1]),
                            nb::cast<std::uint64_t>(entry[2])});
          }
          return page;
        });
      };
    });
  }

 private:
  template <typename... Arguments>
  nb::object start(const char* method, const std::string& key,
                   const Arguments&... arguments) const {
    return call(nb::handle(adapter_.get()).attr(method),
                nb::make_tuple(to_text(key), arguments...));
  }

  const Traits traits_;
  const SharedObject adapter_;
};

}  // namespace

std::shared_ptr<ExternalStore> to_external_store(nb::object adapter) {
  return std::make_shared<PythonStore>(std::move(adapter));
}

}  // namespace headrace::python
