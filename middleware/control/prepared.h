// For a change that must not stop halfway when memory is short: it first allocates all that it needs, and then makes
// steps that cannot fail.
#pragma once

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

namespace fanfare {

// A row that `table.insert` takes without allocating.
template <typename Table, typename... Arguments>
typename Table::node_type prepare_row(const Table& /*table*/, Arguments&&... arguments) {
  Table scratch;
  return scratch.extract(scratch.emplace(std::forward<Arguments>(arguments)...).first);
}

// Unlike `reserve`, it takes constant time on average.
template <typename T>
void prepare_room(std::vector<T>& vector, size_t size) {
  if (size > vector.capacity()) vector.reserve(std::max(size, 2 * vector.capacity()));
}

// An unbounded queue that keeps a few spare nodes.
template <typename T>
class PreparedQueue {
 public:
  static constexpr size_t kSpares = 8;

  // The next kSpares pushes will not allocate.
  void prepare() {
    while (spares_.size() < kSpares) spares_.emplace_back();
  }

  void push(T item) {
    if (spares_.empty()) spares_.emplace_back();
    spares_.front() = std::move(item);
    items_.splice(items_.end(), spares_, spares_.begin());
  }

  void pop() {
    [[maybe_unused]] const T item = std::move(items_.front());  // Destroyed last, when the queue is whole again.
    spares_.splice(spares_.begin(), items_, items_.begin());
    if (spares_.size() > kSpares) spares_.pop_front();
  }

  bool empty() const { return items_.empty(); }
  const T& front() const { return items_.front(); }

 private:
  std::list<T> items_;
  std::list<T> spares_;
};

}  // namespace fanfare
