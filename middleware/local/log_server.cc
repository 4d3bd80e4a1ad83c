#include "middleware/local/log_server.h"

namespace fanfare {

void LogServer::offer(Outflow& outflow, const std::string& channel, Instant now) {
  Letter letter{.kind = Letter::Kind::kOffer,
                .stream = outflow.stream,
                .channel = outflow.channel,
                .capacity = outflow.log.capacity(),
                .mark = outflow.log.origin()};
  channel.copy(letter.name.data(), letter.name.size());
  const Offer& offer = offers_[outflow.stream] = {&outflow, letter};
  for (Client& client : clients_) send_offer(client, offer, now);
}

void LogServer::send_offer(Client& client, const Offer& offer, Instant now) {
  Letter letter = offer.letter;
  letter.set_time(offer.outflow->born, now);
  client.connection.send(letter);
}

void LogServer::withdraw(uint64_t stream) {
  const Mark end = offers_.extract(stream).mapped().outflow->log.tip().head;
  for (Client& client : clients_) {
    for (auto& [subscriber, guest] : client.guests) {
      const auto attachment = guest.attachments.extract(stream);
      if (!attachment || attachment.mapped().state == Attachment::State::kGranted) continue;
      client.connection.send({.kind = Letter::Kind::kRefuse, .subscriber = subscriber, .stream = stream});
    }
    if (!client.connection.recall(Letter::Kind::kOffer, 0, stream))
      client.connection.send({.kind = Letter::Kind::kWithdraw, .stream = stream, .mark = end});
  }
}

bool LogServer::on_note(const FollowerNote& note) {
  for (Client& client : clients_) {
    const auto guest = client.guests.find(note.subscriber);
    if (guest == client.guests.end()) continue;
    // A note with another slot dates from before the subscriber left the stream and came back.
    const auto found = guest->second.attachments.find(note.stream);
    if (found == guest->second.attachments.end() || found->second.join.slot != note.slot) continue;
    Attachment& attachment = found->second;
    if (attachment.state != Attachment::State::kAdded) return attachment.state == Attachment::State::kGranted;
    attachment.state = Attachment::State::kGranted;
    const Log& log = offers_.at(note.stream).outflow->log;
    client.connection.send({.kind = Letter::Kind::kGrant,
                            .flags = attachment.grant_flags,
                            .slot = note.slot,
                            .subscriber = note.subscriber,
                            .stream = note.stream,
                            .capacity = log.capacity(),
                            .mark = note.start},
                           {log.file()});
    return true;
  }
  return false;
}

void LogServer::run(bool activity, Instant now) {
  if (has_queued_) add_queued();
  const bool pulse = now >= pulse_at_;
  if (pulse) pulse_at_ = now + 1s;
  if (!activity && !pulse) return;

  while (auto socket = rendezvous_.accept()) {
    Client& client = clients_.emplace_back(std::move(socket));
    for (const auto& [stream, offer] : offers_) send_offer(client, offer, now);
  }
  for (Client& client : clients_) {
    while (auto parcel = client.connection.receive()) serve(client, std::move(*parcel), now);
    client.connection.flush();
    if (pulse && !client.connection.is_backed_up()) client.connection.send({.kind = Letter::Kind::kPulse});
    while (client.connection.is_closed() && !client.guests.empty()) unseat(client, client.guests.begin()->first, true);
  }
  clients_.remove_if([](const Client& client) { return client.connection.is_closed(); });
}

void LogServer::serve(Client& client, Parcel parcel, Instant now) {
  const Letter& letter = parcel.letter;
  const auto guest = client.guests.find(letter.subscriber);
  const bool seated = guest != client.guests.end();
  if (letter.kind == Letter::Kind::kSeat && !seated) seat(client, parcel);
  if (letter.kind == Letter::Kind::kUnseat && seated) unseat(client, letter.subscriber, false);
  if (letter.kind == Letter::Kind::kDetach && seated) detach(guest->second, letter.stream, false);
  if (letter.kind == Letter::Kind::kAttach && !(seated && attach(client, letter, now))) {
    client.connection.send({.kind = Letter::Kind::kRefuse, .subscriber = letter.subscriber, .stream = letter.stream});
  }
}

// A subscriber without a seat has each stream refused, and uses the rails.
void LogServer::seat(Client& client, Parcel& parcel) {
  const Letter& letter = parcel.letter;
  if (parcel.files.size() != 2) return;
  try {
    Seats::Lease seat = seats_.occupy(parcel.files[0], std::move(parcel.files[1]));
    if (!seat) return;
    client.guests[letter.subscriber] = {.seat = std::move(seat), .node = letter.node, .pid = letter.pid};
    host_.on_seated(letter.node, letter.text());
  } catch (const Error&) {
    return;
  }
}

bool LogServer::attach(Client& client, const Letter& letter, Instant now) {
  Guest& guest = client.guests.at(letter.subscriber);
  const auto offer = offers_.find(letter.stream);
  const bool sound = letter.slot < limits::kStreams && letter.from <= static_cast<uint8_t>(From::kLast) &&
                     letter.age_nanoseconds < wire::kPositionLimit && letter.mark.position % 8 == 0;
  if (offer == offers_.end() || !sound || guest.attachments.contains(letter.stream)) return false;

  Outflow& outflow = *offer->second.outflow;
  const LocalJoin join{.subscriber = letter.subscriber,
                       .node = guest.node,
                       .pid = guest.pid,
                       .slot = letter.slot,
                       .observer = letter.has(Letter::kObserver),
                       .request = {.from = static_cast<From>(letter.from),
                                   .subscribed_at = letter.time(now),
                                   .known = letter.mark,
                                   .resume = letter.has(Letter::kResume)},
                       .progress = &seats_.progress(*guest.seat, letter.slot)};
  const bool in_place = outflow.waits() && outflow.settings->evict_after == kNever && !join.observer;
  const auto flags = static_cast<uint8_t>((start_is_firm(join.request, outflow.born) ? Letter::kFirm : 0) |
                                          (in_place ? Letter::kInPlace : 0));
  outflow.local_seats.set(outflow.local_seats.get() | uint64_t{1} << *guest.seat);
  add_to_roster(letter.stream, guest.attachments[letter.stream] = {join, flags});
  return true;
}

// An attachment waits here while the rail is not being polled, where its detach can still cancel it.
void LogServer::add_to_roster(uint64_t stream, Attachment& attachment) {
  if (host_.add_local(stream, attachment.join)) {
    attachment.state = Attachment::State::kAdded;
  } else {
    has_queued_ = true;
  }
}

void LogServer::add_queued() {
  has_queued_ = false;
  for (Client& client : clients_) {
    for (auto& [subscriber, guest] : client.guests) {
      for (auto& [stream, attachment] : guest.attachments) {
        if (attachment.state == Attachment::State::kQueued) add_to_roster(stream, attachment);
        if (has_queued_) return;
      }
    }
  }
}

void LogServer::detach(Guest& guest, uint64_t stream, bool died) {
  const auto attachment = guest.attachments.extract(stream);
  if (!attachment) return;
  Outflow& outflow = *offers_.at(stream).outflow;
  outflow.local_seats.set(outflow.local_seats.get() & ~(uint64_t{1} << *guest.seat));
  if (attachment.mapped().state == Attachment::State::kQueued) return;

  // The loss is read after the position, which a reader moves only once it has marked the loss.
  const LocalJoin& join = attachment.mapped().join;
  const Position consumed = join.progress->consumed.get();
  host_.remove_local({.stream = stream,
                      .subscriber = join.subscriber,
                      .node = join.node,
                      .pid = join.pid,
                      .received = consumed,
                      .standing = Standing::kLeft,
                      .local = true,
                      .observer = join.observer,
                      .mapped = join.progress->mapped.get() != 0,
                      .died = died && join.progress->left.get() == 0,
                      .lost = join.progress->lost.get() != 0,
                      .complete = outflow.log.closed() && consumed >= outflow.log.head()});
}

void LogServer::unseat(Client& client, uint64_t subscriber, bool died) {
  Guest& guest = client.guests.at(subscriber);
  while (!guest.attachments.empty()) detach(guest, guest.attachments.begin()->first, died);
  host_.release_seat(std::move(guest.seat));
  client.guests.erase(subscriber);
}

}  // namespace fanfare
