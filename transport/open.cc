#include "transport/open.h"

#include "transport/check_xdp.h"
#include "transport/udp/udp_transport.h"
#ifdef FANFARE_WITH_VERBS
#include "transport/verbs/open.h"
#endif
#ifdef FANFARE_WITH_XDP
#include "transport/xdp/open.h"
#endif

namespace fanfare {
namespace {

[[maybe_unused]] Error left_out(const std::string& transport) {
  return Error{"this build of Fanfare has no " + transport + " transport; build it without `--define " + transport +
               "=off`, or choose another transport for the rail"};
}

}  // namespace

std::unique_ptr<Transport> open_transport(const Config& config, const RailConfig& rail) {
  switch (rail.transport) {
    case TransportKind::kUdp:
      return open_udp_transport(config, rail);
    case TransportKind::kVerbs:
#ifdef FANFARE_WITH_VERBS
      return open_verbs_transport(config, rail);
#else
      throw left_out("verbs");
#endif
    case TransportKind::kXdp:
#ifdef FANFARE_WITH_XDP
      return open_xdp_transport(config, rail);
#else
      throw left_out("xdp");
#endif
  }
  throw ConfigError("a rail's transport must be udp, verbs or xdp");
}

std::vector<std::string> check_xdp([[maybe_unused]] const RailConfig& rail) {
#ifdef FANFARE_WITH_XDP
  return xdp::find_problems(rail);
#else
  return {left_out("xdp").what()};
#endif
}

}  // namespace fanfare
