#include "tools/qualify/report.h"

#include <fanfare/version.h>

#include <nlohmann/json.hpp>

#include "config/effective.h"

namespace fanfare::qualify {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;
constexpr int kDeepestPart = 8;

template <class Enum>
const char* word_for(Enum value, std::initializer_list<const char*> words) {
  return std::data(words)[static_cast<size_t>(value)];
}

// Only ASCII, so that nothing in it is for a terminal to obey.
std::string text_of(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

Json parse_part(const std::string& text) {
  return Json::parse(
      text, [](int depth, Json::parse_event_t, Json&) { return depth <= kDeepestPart; }, false);
}

Json settings_of(const RailConfig& rail) {
  Json json{{"transport", word_for(rail.transport, {"udp", "verbs", "xdp"})},
            {"packet_size", effective_packet_size(rail)},
            {"traffic_class", rail.traffic_class},
            {"pinned", rail.cpu.has_value()}};
  if (rail.transport == TransportKind::kVerbs) {
    json["join"] = word_for(rail.join, {"rdma_cm", "direct"});
    json["mlx5_direct"] = rail.mlx5_direct;
  } else if (rail.transport == TransportKind::kXdp) {
    json["xdp_mode"] = word_for(rail.xdp_mode, {"auto", "zero_copy", "native", "generic"});
  } else {
    json["multicast"] = rail.peers.empty();
  }
  return json;
}

Json json_of(const AdapterFacts& adapter) {
  return {{"driver", adapter.driver},       {"pci_id", adapter.pci_id},
          {"firmware", adapter.firmware},   {"link_layer", adapter.infiniband ? "InfiniBand" : "Ethernet"},
          {"rate_gbps", adapter.rate_gbps}, {"mtu", adapter.mtu}};
}

// In the form that `fanfare bench --json` gives them.
Json json_of(const Measurement& measurement) {
  Json json = Json::parse(bench::to_json({{measurement.name, measurement.figures}}, measurement.plan))["results"][0];
  json["size"] = measurement.plan.size;
  if (measurement.figures.paced) json["paced_rate"] = measurement.plan.rate;
  return json;
}

Json json_of(const RailReport& rail) {
  Json json{{"passed", rail.passed()},
            {"settings", settings_of(rail.settings)},
            {"adapter", json_of(rail.adapter)},
            {"network", {{"passed", rail.network}}}};
  if (rail.xdp_mode_used != nullptr) json["xdp_mode_used"] = rail.xdp_mode_used;
  for (const CheckResult& check : rail.contract) {
    json["contract"][std::string{check.name}] = {
        {"passed", check.passed}, {"sent", check.sent}, {"arrived", check.arrived}, {"damaged", check.damaged}};
  }
  if (rail.repair) {
    json["repair"] = {{"passed", rail.repair->passed()},
                      {"packets", rail.repair->packets},
                      {"dropped", rail.repair->dropped},
                      {"repaired", rail.repair->repaired}};
  }
  for (const Measurement& measurement : rail.speed) json["speed"].push_back(json_of(measurement));
  return json;
}

}  // namespace

bool RailReport::passed() const {
  return network && repair && repair->passed() && !contract.empty() &&
         std::all_of(contract.begin(), contract.end(), [](const CheckResult& check) { return check.passed; });
}

bool HostReport::passed() const {
  return stopped_at == nullptr && std::all_of(rails.begin(), rails.end(), std::mem_fn(&RailReport::passed));
}

std::string to_part(const HostReport& host) {
  const HostFacts facts = host_facts();
  Json json{{"passed", host.passed()},
            {"fanfare", FANFARE_VERSION},
            {"kernel", facts.kernel},
            {"rdma_core", facts.rdma_core},
            {"architecture", facts.architecture},
            {"processor", facts.processor},
            {"cpus", facts.cpus},
            {"threading", word_for(host.threading, {"dedicated", "caller"})},
            {"idle", word_for(host.idle, {"adaptive", "spin"})},
            {"yield", host.yield}};
  if (host.stopped_at != nullptr) json["stopped_at"] = host.stopped_at;
  json["rails"] = Json::array();
  for (const RailReport& rail : host.rails) json["rails"].push_back(json_of(rail));
  return text_of(json, -1);
}

bool is_part(const std::string& text) { return parse_part(text).contains("passed"); }

Report join_parts(const std::vector<std::string>& parts) {
  bool passed = parts.size() == 2;
  Json hosts = Json::array();
  for (const std::string& part : parts) {
    hosts.push_back(parse_part(part));
    passed = passed && hosts.back().at("passed") == true;
  }
  return {passed, text_of({{"format", kFormat}, {"passed", passed}, {"hosts", hosts}}, 2) + '\n'};
}

}  // namespace fanfare::qualify
