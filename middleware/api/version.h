#pragma once

#define FANFARE_VERSION "1.1.0"
