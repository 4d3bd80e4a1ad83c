// What comes before any load: making sure that the domain is idle, and finding the other host.
#pragma once

#include <fanfare/config.h>

#include "tools/doctor/peer_check.h"

namespace fanfare::qualify {

// Listens to the site's domain for a little over a second, and sends nothing to its groups. Throws Error if it hears a
// node, or cannot open a rail.
void require_idle_domain(const Config& site);

struct Meeting {
  size_t others = 0;
  std::vector<doctor::RailUnderTest> rails;  // Still open.
};

// Runs the doctor's test of the network against the other host, which it awaits for `patience`. Like the doctor, it
// checks an XDP rail's needs and then tests it through UDP. Throws Error.
Meeting meet(const Config& trial, Duration patience);

}  // namespace fanfare::qualify
