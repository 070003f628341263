#include "view/assemble.h"

#include "format/open_file.h"

namespace headrace {

Node assemble(Node node, const Location& location, Call& call) {
  if (node.tiff_folder) return {node.store, assemble_tiff_folder(node, location, call)};
  if (node.bdv_xml || node.rectilinear) {
    const Array array = node.bdv_xml ? assemble_bdv_xml(node, location, call)
                                     : assemble_rectilinear(node, location);
    return {array.state().store, array.state().metadata};
  }
  if (!node.group || !node.group->in_file || !node.group->in_file->path.empty()) return node;
  for (const auto assemble_file : {assemble_imaris, assemble_bdv_hdf5}) {
    if (auto image = assemble_file(node, location, call)) return {node.store, std::move(image)};
  }
  return node;
}

}  // namespace headrace
