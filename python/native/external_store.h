#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "headrace/detail/external_store.h"

namespace headrace::python {

// Wraps a StoreAdapter from _store_adapter.py. Needs the GIL, which the result does not.
std::shared_ptr<ExternalStore> to_external_store(nanobind::object adapter);

}  // namespace headrace::python
