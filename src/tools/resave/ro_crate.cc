#include "tools/resave/ro_crate.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/os/os.h"

namespace headrace {
namespace {

// Readers of the challenge's crates depend on these terms, so "acquisiton" keeps its spelling.
constexpr std::string_view kRoCrateContext = R"([
  "https://w3id.org/ro/crate/1.1/context",
  {
    "organism_classification": "https://schema.org/taxonomicRange",
    "BioChemEntity": "https://schema.org/BioChemEntity",
    "channel": "https://www.openmicroscopy.org/Schemas/Documentation/Generated/OME-2016-06/ome_xsd.html#Channel",
    "obo": "http://purl.obolibrary.org/obo/",
    "FBcv": "http://ontobee.org/ontology/FBcv/",
    "acquisiton_method": {"@reverse": "https://schema.org/result", "@type": "@id"},
    "biological_entity": "https://schema.org/about",
    "biosample": "http://purl.obolibrary.org/obo/OBI_0002648",
    "preparation_method": "https://www.wikidata.org/wiki/Property:P1537",
    "specimen": "http://purl.obolibrary.org/obo/HSO_0000308"
  }
])";

// Returns "#" followed by a version 4 UUID.
std::string random_entity_id() {
  const std::uint64_t high = os::random_number();
  const std::uint64_t low = os::random_number();
  return fmt::format("#{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff,
                     high & 0xfff, 0x8000 | (low >> 50), low & 0xffff'ffff'ffff);
}

Json crate_link(std::string_view id) { return Json::object({{"@id", id}}); }

Json crate_entity(std::string_view id, std::string_view type) {
  return Json::object({{"@id", id}, {"@type", type}});
}

}  // namespace

std::string ro_crate_json(const RoCrate& crate) {
  Json dataset = crate_entity("./", "Dataset");
  if (!crate.name.empty()) dataset["name"] = crate.name;
  if (!crate.description.empty()) dataset["description"] = crate.description;
  if (!crate.license.empty()) dataset["license"] = crate.license;
  Json descriptor = crate_entity(kRoCrateKey, "CreativeWork");
  descriptor["conformsTo"] = crate_link("https://w3id.org/ro/crate/1.1");
  descriptor["about"] = crate_link("./");
  Json graph = Json::array({dataset, descriptor});

  const std::string specimen = random_entity_id();
  if (!crate.organism.empty()) {
    const std::string biosample = random_entity_id();
    graph.push_back(crate_entity(biosample, "biosample"));
    graph.back()["organism_classification"] = crate_link(crate.organism);
    graph.push_back(crate_entity(specimen, "specimen"));
    graph.back()["biosample"] = crate_link(biosample);
  }
  if (!crate.modality.empty()) {
    const std::string acquisition = random_entity_id();
    graph.front()["resultOf"] = crate_link(acquisition);
    graph.push_back(crate_entity(acquisition, "image_acquisition"));
    graph.back()["fbbi_id"] = crate_link(crate.modality);
    if (!crate.organism.empty()) graph.back()["specimen"] = crate_link(specimen);
  }
  return dump_json(Json::object({{"@context", parse_json(kRoCrateContext)}, {"@graph", graph}}), 2);
}

}  // namespace headrace
