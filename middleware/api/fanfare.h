// Fanfare: reliable multicast pub/sub. Start at Node.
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
