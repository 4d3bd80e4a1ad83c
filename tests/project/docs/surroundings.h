// What a C++ sample that is not a whole program may take for granted.
#pragma once

#include <fanfare/fanfare.h>
#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <span>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

extern fanfare::Config config;
extern fanfare::Node node;
extern fanfare::Publisher publisher;
extern fanfare::Subscriber subscriber;
extern std::span<const std::byte> bytes;

void use(const auto&...) {}
