#pragma once

#include <boost/lockfree/spsc_queue.hpp>

namespace fanfare {

// A bounded queue from one thread to another. Several threads may share an end if they hold one lock.
template <typename T>
using SpscQueue = boost::lockfree::spsc_queue<T>;

}  // namespace fanfare
