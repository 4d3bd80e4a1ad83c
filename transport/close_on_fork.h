// Keeps sockets, locks and device queues from a forked child, which would otherwise hold its parent's ports and
// memberships after the parent has died. Linux has no O_CLOFORK, so the child closes them itself.
#pragma once

namespace fanfare {

// Marks a descriptor until it is closed. Any thread. Ignores a negative one, and keeps errno.
void close_on_fork(int descriptor);

// Closes the marked descriptors, if the table is a copy of the one in which they were marked. It takes no lock and
// allocates nothing, so it may run in any child.
void close_inherited_descriptors();

}  // namespace fanfare
