// Fanfare: reliable multicast pub/sub. Start at Node.
//
// A handle that has been moved from may only be assigned to or destroyed. Assigning to one first destroys what it held,
// and so waits as its destructor does. Later releases may add values to any enum, and may change all
// that is in fanfare::detail.
#pragma once

#include <fanfare/config.h>
#include <fanfare/devices.h>
#include <fanfare/error.h>
#include <fanfare/event.h>
#include <fanfare/message.h>
#include <fanfare/node.h>
#include <fanfare/publisher.h>
#include <fanfare/subscriber.h>
#include <fanfare/version.h>
