// Takes a rail out of service and puts it back. The other rails take its streams over before it stops.
#pragma once

#include "middleware/control/context.h"
#include "middleware/directory/directory.h"

namespace fanfare {

class RailService {
 public:
  RailService(Context& context, Directory& directory) : context_(context), directory_(directory) {}

  // Both throw Error, and then change nothing.
  void take_out(size_t rail, Instant now);
  void put_back(size_t rail, Instant now);

  // Returns when to call again.
  Instant run(Instant now);

 private:
  void require_rail(size_t rail) const;
  void require_other_paths(size_t rail) const;

  Context& context_;
  Directory& directory_;
  std::array<Instant, limits::kRails> out_at_{};  // For each rail that is leaving.
};

}  // namespace fanfare
