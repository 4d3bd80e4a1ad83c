#pragma once

#define FANFARE_VERSION "1.0.0"
