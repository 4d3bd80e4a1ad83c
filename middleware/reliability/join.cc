#include "middleware/reliability/join.h"

namespace fanfare {

Mark choose_start(const JoinRequest& request, Instant born, Mark origin, Mark oldest, const Log::Tip& tip) {
  if (request.resume) return request.known;
  if (request.subscribed_at <= born) return origin;
  if (request.from == From::kOldest) return oldest;
  const bool heard = request.known.sequence != 0 && request.known.position < tip.head.position;
  Mark start = heard ? request.known : tip.head;
  if (request.from == From::kLast && tip.newest < start.position) start = {tip.newest, tip.head.sequence - 1};
  return start.position < oldest.position ? oldest : start;
}

}  // namespace fanfare
