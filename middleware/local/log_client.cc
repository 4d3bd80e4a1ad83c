#include "middleware/local/log_client.h"

namespace fanfare {
namespace {

constexpr Duration kSeekInterval = 40ms;
constexpr Duration kBarredTime = 10s;

}  // namespace

bool LogClient::reach(uint64_t node, Instant now) {
  if (servers_.contains(node)) return true;
  if (barred_until_.contains(node)) return false;
  std::unique_ptr<LocalSocket> socket = rendezvous_.connect(node);
  return socket && servers_.try_emplace(node, std::move(socket), now).second;
}

void LogClient::attach(uint64_t node, const Request& request, Instant now) {
  Server& server = servers_.at(node);
  const auto [seating, is_new] = server.seated.try_emplace(request.subscriber, Seating::kAskedOnce);
  if (is_new || seating->second == Seating::kRefused) {
    if (!is_new) seating->second = Seating::kAskedAgain;
    Letter seat{
        .kind = Letter::Kind::kSeat, .pid = identity_.pid, .node = identity_.node, .subscriber = request.subscriber};
    process_.copy(seat.name.data(), seat.name.size());
    server.connection.send(seat, {request.board->file(), request.event});
  }
  const JoinRequest& join = request.join;
  Letter attach{
      .kind = Letter::Kind::kAttach,
      .flags = static_cast<uint8_t>((request.observer ? Letter::kObserver : 0) | (join.resume ? Letter::kResume : 0)),
      .from = static_cast<uint8_t>(join.from),
      .slot = request.slot,
      .subscriber = request.subscriber,
      .stream = request.stream,
      .mark = join.known};
  attach.set_time(join.subscribed_at, now);
  server.connection.send(attach);
}

void LogClient::detach(uint64_t node, uint64_t subscriber, uint64_t stream) {
  const auto server = servers_.find(node);
  if (server == servers_.end() || server->second.connection.recall(Letter::Kind::kAttach, subscriber, stream)) return;
  server->second.connection.send({.kind = Letter::Kind::kDetach, .subscriber = subscriber, .stream = stream});
}

void LogClient::unseat(uint64_t subscriber) {
  for (auto& [node, server] : servers_) {
    const auto seating = server.seated.extract(subscriber);
    if (!seating) continue;
    const bool recalled = server.connection.recall(Letter::Kind::kSeat, subscriber, 0);
    if (recalled && seating.mapped() == Seating::kAskedOnce) continue;
    server.connection.send({.kind = Letter::Kind::kUnseat, .subscriber = subscriber});
  }
}

std::vector<LogClient::Offer> LogClient::offers() const {
  std::vector<Offer> all;
  for (const auto& [node, server] : servers_) {
    for (const auto& [stream, offer] : server.offers) all.push_back(offer);
  }
  return all;
}

void LogClient::run(bool activity, bool seeking, Instant now) {
  if (seeking && now >= seek_at_) {
    seek_at_ = now + kSeekInterval;
    for (const uint64_t node : rendezvous_.listed()) reach(node, now);
  }
  if (!activity && now < review_at_) return;
  review_at_ = now + timing::kIdleHeartbeat;
  std::erase_if(barred_until_, [&](const auto& barred) { return now >= barred.second; });

  for (auto entry = servers_.begin(); entry != servers_.end();) {
    const uint64_t node = entry->first;
    Server& server = entry->second;
    read(node, server, now);
    server.connection.flush();
    // A node that is out of descriptors leaves a connection in its backlog. Its rails may still work.
    const bool overdue = now - server.heard_at > timing::kVanish;
    if (server.connection.is_closed() || (overdue && !server.answered)) {
      entry = servers_.erase(entry);
      barred_until_[node] = now + kBarredTime;
      host_.on_presence(node, Presence::kGone);
      continue;
    }
    const bool silent = overdue && node != identity_.node;
    if (std::exchange(server.silent, silent) != silent)
      host_.on_presence(node, silent ? Presence::kSilent : Presence::kAlive);
    ++entry;
  }
}

void LogClient::read(uint64_t node, Server& server, Instant now) {
  while (const std::optional<Parcel> parcel = server.connection.receive()) {
    const Letter& letter = parcel->letter;
    server.heard_at = now;
    server.answered = true;
    if (letter.kind == Letter::Kind::kOffer && server.offers.size() < limits::kStreams) {
      const bool dated = letter.mark.sequence != 0;
      const Offer offer{
          node,        letter.stream,  letter.channel, std::string{letter.text()}, dated ? letter.time(now) : kLongAgo,
          letter.mark, letter.capacity};
      server.offers[letter.stream] = offer;
      host_.on_offer(offer, now);
    } else if (letter.kind == Letter::Kind::kWithdraw) {
      if (const auto offer = server.offers.extract(letter.stream))
        host_.on_withdrawal(offer.mapped(), letter.mark.sequence);
    } else if (letter.kind == Letter::Kind::kGrant && parcel->files.size() == 1) {
      host_.on_grant(letter, parcel->files[0]);
    } else if (letter.kind == Letter::Kind::kGrant || letter.kind == Letter::Kind::kRefuse) {
      if (server.seated.contains(letter.subscriber)) server.seated.at(letter.subscriber) = Seating::kRefused;
      host_.on_refusal(letter.subscriber, letter.stream);
    }
  }
}

}  // namespace fanfare
