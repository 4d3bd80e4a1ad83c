#include "middleware/local/local_discovery.h"

namespace fanfare {
namespace {

// One listing would do, since a node that comes later lists this one. The repeats cover a connection that failed, and
// a line that the kernel skipped while its table changed.
constexpr Duration kFirstRepeat = 100ms;
constexpr Duration kLongestRepeat = 60s;
constexpr Duration kTroubledRepeat = 1s;  // With no rail, or with a refusal whose end must be seen.

// Release 1.0 invites nobody, so subscribers watch a socket directory for its publishers.
constexpr Duration kDirectoryRepeat = 40ms;

Problems::Key key_of(uint64_t node) { return {.kind = Problems::Kind::kSharedMemoryRefused, .peer = node}; }

}  // namespace

Instant LocalDiscovery::run(const Situation& situation, Instant now) {
  // Connections outlast the streams and subscribers that they were made for, so a node seeks once for each role.
  const Situation before = std::exchange(situation_, situation);
  situation_.publishes |= before.publishes;
  situation_.subscribes |= before.subscribes;
  for (LogServer::Invitation& invitation : server_.take_invitations()) {
    if (situation_.subscribes) client_.adopt(invitation.node, std::move(invitation.socket), now);
  }
  const bool needs_more = situation_.publishes != before.publishes || situation_.subscribes != before.subscribes ||
                          (before.has_rail && !situation_.has_rail);
  if (needs_more && (situation_.publishes || situation_.subscribes)) {
    interval_.restart(kFirstRepeat);
    seek_at_ = now;
  }
  if (now >= seek_at_) seek(now);
  read_refusals(now);
  return seek_at_;
}

// A node that was refused as it connected is identified by the next listing.
void LocalDiscovery::read_refusals(Instant now) {
  for (Rendezvous::Refusal& refusal : rendezvous_.take_refusals()) {
    if (seek_at_ == kEndOfTime) continue;
    seek_at_ = std::min(seek_at_, std::max(now, sought_at_ + kTroubledRepeat));
    if (refusal.node == 0) continue;
    std::string& cause = neighbours_[refusal.node].refusal;
    if (cause.empty()) state_refusal(refusal.node, cause = std::move(refusal.cause));
  }
}

void LocalDiscovery::seek(Instant now) {
  const std::vector<uint64_t> listed = rendezvous_.listed();
  const bool wanted = listed.size() <= kMostNodes || !situation_.has_rail;
  std::map<uint64_t, Neighbour> gone = std::exchange(neighbours_, {});
  for (const uint64_t node : listed) {
    if (node == node_) continue;
    if (auto known = gone.extract(node)) neighbours_.insert(std::move(known));
    Neighbour& neighbour = neighbours_[node];
    if (!neighbour.refusal.empty()) {
      state_refusal(node, neighbour.refusal);  // The directory may have its name by now.
      continue;
    }
    if (situation_.subscribes && (wanted || rendezvous_.has_directory())) client_.reach(node, now);
    if (situation_.publishes && wanted && !neighbour.invited) neighbour.invited = server_.invite(node, node_, now);
  }
  for (const auto& [node, neighbour] : gone) problems_.withdraw(key_of(node));
  sought_at_ = now;
  seek_at_ = now + next_interval();
}

Duration LocalDiscovery::next_interval() {
  if (rendezvous_.has_directory()) return situation_.subscribes ? kDirectoryRepeat : kTroubledRepeat;
  const auto is_refused = [](const auto& neighbour) { return !neighbour.second.refusal.empty(); };
  const bool troubled = !situation_.has_rail || std::any_of(neighbours_.begin(), neighbours_.end(), is_refused);
  return interval_.next(troubled ? kTroubledRepeat : kLongestRepeat, 10);
}

void LocalDiscovery::state_refusal(uint64_t node, const std::string& cause) {
  const std::string process = describe_(node);
  problems_.state(key_of(node),
                  "no shared memory with " + (process.empty() ? "a node on this host" : process) + ": " + cause +
                      ". Their messages take the rails, if any joins them. Run both as one user, or give both a "
                      "shared_memory_group that both users are in",
                  process);
}

}  // namespace fanfare
