#include "middleware/node/log_appender.h"

#include "config/effective.h"

namespace fanfare::detail {

const TopicState& TopicState::make(std::string_view topic, const Channel& channel, LogAppender& appender,
                                   std::pmr::memory_resource& arena) {
  const size_t padded = wire::align8(topic.size());
  char* memory = static_cast<char*>(arena.allocate(sizeof(TopicState) + padded, alignof(TopicState)));
  char* name = memory + sizeof(TopicState);
  std::fill(name + topic.copy(name, topic.size()), name + padded, 0);

  const bool timestamped = channel.settings->timestamps;
  const auto max_payload = static_cast<uint32_t>(wire::max_payload(effective_buffer(*channel.settings)));
  wire::RecordHeader header{.topic_length = static_cast<uint8_t>(channel.shared() ? topic.size() : 0),
                            .flags = static_cast<uint8_t>(timestamped ? wire::RecordHeader::kTimestamped : 0)};
  const auto name_bytes = static_cast<uint16_t>(wire::align8(header.topic_length));
  header.length = header.payload_offset = static_cast<uint16_t>(header.topic_offset() + name_bytes);
  return *new (memory)
      TopicState{.name = {name, topic.size()},
                 .appender = &appender,
                 .empty_header = std::bit_cast<std::array<uint64_t, 2>>(header)[0],
                 .plain_below = timestamped || channel.settings->max_age != kNever ? 0 : max_payload + 1,
                 .max_payload = max_payload,
                 .payload_offset = header.payload_offset,
                 .name_bytes = name_bytes,
                 .timestamped = timestamped};
}

std::byte* LogAppender::claim(const TopicState& topic, size_t size, RecordExtras extras) {
  refusal_ = state_ == State::kClosed || process_.is_inherited() ? Status::kClosed
             : state_ == State::kLent                            ? Status::kLoanOpen
             : size > topic.max_payload                          ? Status::kTooLarge
                                                                 : Status::kBackPressured;
  if (refusal_ != Status::kBackPressured) return nullptr;
  claimed_ = &topic;
  if (extras.info != nullptr || extras.dropped != 0 || send_stream_.promise.stamps) lay_out_fields(extras);
  const size_t payload_offset = claimed_->payload_offset;
  const uint64_t footprint = wire::align8(payload_offset + size);
  const bool ready = state_ == State::kFlowing && log_.has_room(footprint);
  std::byte* record = ready ? log_.next_record() : claim_under_pressure(footprint);
  return record != nullptr ? record + payload_offset : nullptr;
}

// The stream's age comes first, and gets its value when the record is committed.
void LogAppender::lay_out_fields(RecordExtras extras) {
  using wire::RecordHeader;
  fields_ = {};
  if (send_stream_.promise.stamps) fields_.add(wire::Field::kStreamAge, 0);
  if (extras.info != nullptr && (extras.info->present_ >> MessageInfo::kOriginTime & 1) != 0)
    fields_.add(wire::Field::kOriginTime, extras.info->values_[MessageInfo::kOriginTime]);
  if ((dropped_ = extras.dropped) != 0) fields_.add(wire::Field::kDropped, dropped_);
  if (fields_.bytes().empty()) return;

  with_fields_ = *claimed_;
  auto header = std::bit_cast<RecordHeader>(std::array<uint64_t, 2>{claimed_->empty_header, 0});
  header.length = header.payload_offset = with_fields_.payload_offset += static_cast<uint16_t>(fields_.bytes().size());
  header.flags |= dropped_ != 0 ? RecordHeader::kHasFields | RecordHeader::kPadding : RecordHeader::kHasFields;
  with_fields_.empty_header = std::bit_cast<std::array<uint64_t, 2>>(header)[0];
  claimed_ = &with_fields_;
}

std::byte* LogAppender::write_header_and_fields(size_t size) {
  if (dropped_ != 0) {
    log_.skip_sequences(dropped_ - 1);
    publication_.counters.add(Counter::kMessagesDropped, dropped_);
  }
  std::byte* record = dropped_ != 0 ? write_header<false>(with_fields_, size) : write_header(with_fields_, size);
  const Bytes fields = fields_.bytes();
  std::byte* place = record + with_fields_.payload_offset - fields.size();
  // The name was written just before the payload, but belongs before the fields.
  std::memcpy(place - with_fields_.name_bytes, with_fields_.name.data(), with_fields_.name_bytes);
  std::copy(fields.begin(), fields.end(), place);
  if (send_stream_.promise.stamps)
    wire::store<int64_t>(place + wire::kFieldHeaderBytes, (runtime_.now() - send_stream_.born).count());
  return record;
}

std::byte* LogAppender::claim_under_pressure(uint64_t footprint) {
  const bool pressed_before = state_ == State::kBackPressured;
  if (!pressed_before) send_stream_.mark_ready(0);
  if (caller_ != nullptr) caller_->drive();

  // Time is counted at each attempt, so that a publisher that is held for long shows in the metrics while it is.
  const Instant now = runtime_.now();
  if (pressed_before) publication_.counters.add(Counter::kBackPressureTime, (now - pressed_at_).count());
  pressed_at_ = now;

  state_ = log_.has_room(footprint) ? State::kFlowing : State::kBackPressured;
  if (state_ == State::kFlowing) return log_.next_record();
  if (!pressed_before) publication_.counters.add(Counter::kBackPressured);
  return nullptr;
}

void LogAppender::commit(size_t size, Send send) {
  std::byte* record = claimed_ == &with_fields_ ? write_header_and_fields(size) : write_header(*claimed_, size);
  if (claimed_->timestamped) {
    const Duration since_epoch = std::chrono::system_clock::now().time_since_epoch();
    wire::store<int64_t>(record + sizeof(wire::RecordHeader), since_epoch.count());
  }
  const bool reclaim = log_.add_checkpoints();
  log_.publish();
  if (reclaim) send_stream_.mark_ready(0);
  announce(send);
}

void LogAppender::wake_others() {
  reader_slots_.wake(send_stream_.local_readers.get());
  if (send_stream_.parked.load(std::memory_order_relaxed) == 0) return;
  for_each_bit(send_stream_.parked.exchange(0), [this](size_t rail) { send_stream_.mark_ready(rail); });
}

void LogAppender::close() {
  if (std::exchange(state_, State::kClosed) != State::kLent) detached_.reset();
  if (deferred_) caller_->end_deferrals();
  send_stream_.log.close();
  reader_slots_.wake(send_stream_.local_readers.get());
  send_stream_.mark_ready_from(0);
}

}  // namespace fanfare::detail
