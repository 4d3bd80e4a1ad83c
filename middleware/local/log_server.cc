#include "middleware/local/log_server.h"

namespace fanfare {

void LogServer::offer(Outflow& outflow, const std::string& channel) {
  Letter letter{.kind = Letter::Kind::kOffer, .stream = outflow.stream, .channel = outflow.channel};
  channel.copy(letter.name.data(), letter.name.size());
  offers_[outflow.stream] = {&outflow, letter};
  for (Client& client : clients_) client.connection.send(letter);
}

void LogServer::withdraw(uint64_t stream) {
  offers_.erase(stream);
  for (Client& client : clients_) {
    for (auto& [subscriber, guest] : client.guests) {
      guest.streams.erase(stream);
      if (guest.ungranted.erase(stream) == 0) continue;
      client.connection.send({.kind = Letter::Kind::kRefuse, .subscriber = subscriber, .stream = stream});
    }
    // Otherwise letters would pile up without end for a client that is stopped.
    if (!client.connection.recall(Letter::Kind::kOffer, stream))
      client.connection.send({.kind = Letter::Kind::kWithdraw, .stream = stream});
  }
}

void LogServer::grant(const FollowerNote& note) {
  for (Client& client : clients_) {
    const auto guest = client.guests.find(note.subscriber);
    if (guest == client.guests.end()) continue;
    // A note with another slot dates from before the subscriber left the stream and came back.
    const auto waiting = guest->second.ungranted.find(note.stream);
    if (waiting == guest->second.ungranted.end() || waiting->second.slot != note.slot) continue;
    waiting->second.mark = note.start;
    client.connection.send(waiting->second, {offers_.at(note.stream).outflow->log.file()});
    guest->second.ungranted.erase(waiting);
  }
}

void LogServer::run(bool activity, Instant now) {
  const bool pulse = now >= pulse_at_;
  if (pulse) pulse_at_ = now + 1s;
  if (!activity && !pulse) return;

  while (auto socket = rendezvous_.accept()) {
    Client& client = clients_.emplace_back(std::move(socket));
    for (const auto& [stream, offer] : offers_) client.connection.send(offer.letter);
  }
  for (Client& client : clients_) {
    while (auto parcel = client.connection.receive()) serve(client, std::move(*parcel), now);
    client.connection.flush();
    if (pulse && !client.connection.is_backed_up()) client.connection.send({.kind = Letter::Kind::kPulse});
    while (client.connection.is_closed() && !client.guests.empty()) unseat(client, client.guests.begin()->first);
  }
  clients_.remove_if([](const Client& client) { return client.connection.is_closed(); });
}

void LogServer::serve(Client& client, Parcel parcel, Instant now) {
  const Letter& letter = parcel.letter;
  const auto guest = client.guests.find(letter.subscriber);
  const bool seated = guest != client.guests.end();
  if (letter.kind == Letter::Kind::kSeat && !seated) seat(client, parcel);
  if (letter.kind == Letter::Kind::kUnseat && seated) unseat(client, letter.subscriber);
  if (letter.kind == Letter::Kind::kDetach && seated) detach(letter.subscriber, guest->second, letter.stream);
  if (letter.kind == Letter::Kind::kAttach && !(seated && attach(client, letter, now))) {
    client.connection.send({.kind = Letter::Kind::kRefuse, .subscriber = letter.subscriber, .stream = letter.stream});
  }
}

// A subscriber without a seat has each stream refused, and uses the rails.
void LogServer::seat(Client& client, Parcel& parcel) {
  if (parcel.files.size() != 2) return;
  try {
    const std::optional<size_t> seat = seats_.occupy(parcel.files[0], std::move(parcel.files[1]));
    if (seat)
      client.guests[parcel.letter.subscriber] = {.seat = *seat, .node = parcel.letter.node, .pid = parcel.letter.pid};
  } catch (const Error&) {
    return;
  }
}

bool LogServer::attach(Client& client, const Letter& letter, Instant now) {
  Guest& guest = client.guests.at(letter.subscriber);
  const auto offer = offers_.find(letter.stream);
  const bool sound = letter.slot < limits::kStreams && letter.from <= static_cast<uint8_t>(From::kLast) &&
                     letter.age_nanoseconds < wire::kPositionLimit && letter.mark.position % 8 == 0;
  if (offer == offers_.end() || !sound || !guest.streams.insert(letter.stream).second) return false;

  // The letter took time to arrive, which makes the subscriber look younger. Both sides read the same clock, so it
  // gives the time itself, unless the two are in different time namespaces.
  Outflow& outflow = *offer->second.outflow;
  const Instant by_age = now - Duration{letter.age_nanoseconds};
  const Instant by_clock{Duration{letter.subscribed_at % wire::kPositionLimit}};
  const bool same_clock = std::chrono::abs(by_age - by_clock) < timing::kVanish;
  const LocalJoin join{.subscriber = letter.subscriber,
                       .node = guest.node,
                       .pid = guest.pid,
                       .slot = letter.slot,
                       .observer = letter.has(Letter::kObserver),
                       .request = {.from = static_cast<From>(letter.from),
                                   .subscribed_at = same_clock ? by_clock : by_age,
                                   .known = letter.mark,
                                   .resume = letter.has(Letter::kResume)},
                       .progress = &seats_.progress(guest.seat, letter.slot)};
  const bool in_place = outflow.waits() && outflow.settings->evict_after == kNever && !join.observer;
  const auto flags = static_cast<uint8_t>((start_is_firm(join.request, outflow.born) ? Letter::kFirm : 0) |
                                          (in_place ? Letter::kInPlace : 0));
  guest.ungranted[letter.stream] = {.kind = Letter::Kind::kGrant,
                                    .flags = flags,
                                    .slot = letter.slot,
                                    .subscriber = letter.subscriber,
                                    .stream = letter.stream,
                                    .capacity = outflow.log.capacity()};
  outflow.local_seats.set(outflow.local_seats.get() | uint64_t{1} << guest.seat);
  host_.add_local(letter.stream, join);
  return true;
}

void LogServer::detach(uint64_t subscriber, Guest& guest, uint64_t stream) {
  if (guest.streams.erase(stream) == 0) return;
  guest.ungranted.erase(stream);
  Outflow& outflow = *offers_.at(stream).outflow;
  outflow.local_seats.set(outflow.local_seats.get() & ~(uint64_t{1} << guest.seat));
  host_.remove_local(stream, subscriber);
}

void LogServer::unseat(Client& client, uint64_t subscriber) {
  Guest& guest = client.guests.at(subscriber);
  while (!guest.streams.empty()) detach(subscriber, guest, *guest.streams.begin());
  seats_.vacate(guest.seat);
  client.guests.erase(subscriber);
}

}  // namespace fanfare
