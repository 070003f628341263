// The parts of the module headrace._native. The stubs in _native/ describe what they add.
#pragma once

#include <nanobind/nanobind.h>

namespace headrace::python {

// Makes an Error come out as the class in headrace.errors that stands for its kind.
void bind_errors();
void bind_stats(nanobind::module_& module);
void bind_location(nanobind::module_& module);
void bind_array(nanobind::module_& module);
void bind_group(nanobind::module_& module);
void bind_image(nanobind::module_& module);
void bind_load(nanobind::module_& module);
void bind_pick(nanobind::module_& module);
void bind_preview(nanobind::module_& module);
void bind_stream(nanobind::module_& module);
void bind_views(nanobind::module_& module);
void bind_jobs(nanobind::module_& module);
void bind_xarray(nanobind::module_& module);

}  // namespace headrace::python
