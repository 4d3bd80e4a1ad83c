#pragma once

#include <boost/intrusive/list.hpp>

#include "middleware/reliability/stream_receiver.h"

namespace fanfare {

// Links a receiver into its RemoteStream. The control thread owns it, and frees it once the rail has set `released`.
struct ReceiverLink : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
  ReceiverLink(RecvStream& recv_stream, size_t rail) : receiver(recv_stream, rail, counters) {}

  Counters counters;
  StreamReceiver receiver;
  Instant leave_by = kEndOfTime;
  bool report_due = false;  // Its status or LEAVE has yet to find room in the outbox.
  Shared<bool> released;
};

using ReceiverLinks = boost::intrusive::list<ReceiverLink, boost::intrusive::constant_time_size<false>>;

}  // namespace fanfare
