// Taking a rail out of service and putting it back, from C.
#define _POSIX_C_SOURCE 200809L

#include <fanfare/fanfare_c.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/integration/c_api/cases.h"

static const int64_t kPatience = INT64_C(20000000000);
static const char kTwoRails[] = "rails: [{udp_port: 17380}, {udp_port: 17381}]";

// Two nodes that reach each other only by their rails. Each message holds its own number.
typedef struct Pair {
  fanfare_node* sender;
  fanfare_node* receiver;
  fanfare_publisher* publisher;
  fanfare_topic* topic;
  fanfare_subscriber* subscriber;
  uint64_t delivered;
  size_t events[FANFARE_EVENT_RAIL_UP + 1];
} Pair;

static Pair open_pair(const char* receivers_settings) {
  Pair pair = {0};
  const long serial = (long)clock();
  const char* settings[] = {kTwoRails, receivers_settings};
  fanfare_node** nodes[] = {&pair.sender, &pair.receiver};
  for (size_t i = 0; i < 2; ++i) {
    char yaml[256];
    snprintf(yaml, sizeof yaml, "domain: c-rails-%ld-%ld\nshared_memory: false\ntopics: {a: {evict_after: 60s}}\n%s",
             (long)getpid(), serial, settings[i]);
    CHECK(fanfare_node_open_yaml(yaml, NULL, NULL, nodes[i], NULL) == FANFARE_OK);
  }
  CHECK(fanfare_subscriber_open(pair.receiver, "a", 0, &pair.subscriber, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_open(pair.sender, "a", &pair.publisher, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_topic(pair.publisher, NULL, &pair.topic, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_wait_for_subscribers(pair.publisher, 1, kPatience) == FANFARE_OK);
  return pair;
}

static void close_pair(const Pair* pair) {
  fanfare_subscriber_destroy(pair->subscriber);
  fanfare_publisher_destroy(pair->publisher);
  fanfare_node_destroy(pair->receiver);
  fanfare_node_destroy(pair->sender);
}

static void on_message(void* context, const fanfare_message* message) {
  Pair* pair = context;
  CHECK(message->size == sizeof pair->delivered && memcmp(message->data, &pair->delivered, message->size) == 0);
  ++pair->delivered;
}

static void on_event(void* context, const fanfare_event* event) { ++((Pair*)context)->events[event->kind]; }

static bool delivers_one_more(Pair* pair) {
  const uint64_t number = pair->delivered;
  fanfare_status status = fanfare_topic_publish(pair->topic, &number, sizeof number, kPatience, 0);
  while (status == FANFARE_OK && pair->delivered == number) {
    status = fanfare_subscriber_wait(pair->subscriber, kPatience);
    if (status == FANFARE_OK) status = fanfare_subscriber_poll(pair->subscriber, on_message, on_event, pair, 16, NULL);
  }
  CHECK(status == FANFARE_OK);
  return status == FANFARE_OK;
}

// A rail counts as a path only once the peer has been heard on it, so an early call may be refused.
static void* take_first_rail_out(void* node) {
  const time_t deadline = time(NULL) + kPatience / 1000000000;
  while (fanfare_node_take_rail_out(node, 0, NULL) != FANFARE_OK) {
    if (time(NULL) > deadline) return NULL;
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  }
  return node;
}

static void deliver_until(Pair* pair, fanfare_event_kind kind) {
  const time_t deadline = time(NULL) + kPatience / 1000000000;
  while (pair->events[kind] == 0 && time(NULL) <= deadline && delivers_one_more(pair)) continue;
  CHECK(pair->events[kind] == 1);
  CHECK(delivers_one_more(pair));
}

void a_rail_goes_out_and_comes_back_while_messages_flow(void) {
  Pair pair = open_pair(kTwoRails);
  pthread_t maintenance;
  void* taken_out = NULL;
  CHECK(pthread_create(&maintenance, NULL, take_first_rail_out, pair.receiver) == 0);
  deliver_until(&pair, FANFARE_EVENT_RAIL_DOWN);
  CHECK(pthread_join(maintenance, &taken_out) == 0 && taken_out != NULL);
  CHECK(fanfare_node_put_rail_back(pair.receiver, 0, NULL) == FANFARE_OK);
  deliver_until(&pair, FANFARE_EVENT_RAIL_UP);
  CHECK(pair.events[FANFARE_EVENT_LOSS] == 0 && pair.events[FANFARE_EVENT_STREAM_STARTED] == 1);
  close_pair(&pair);
}

void the_last_path_and_an_unknown_rail_are_refused(void) {
  Pair pair = open_pair("name: one-rail");
  fanfare_error error = {""};
  CHECK(fanfare_node_take_rail_out(pair.sender, 0, &error) == FANFARE_FAILED);
  CHECK(strstr(error.message, "it is the last path to one-rail"));
  CHECK(fanfare_node_take_rail_out(pair.sender, 2, &error) == FANFARE_FAILED);
  CHECK(strstr(error.message, "there is no rail 2"));
  CHECK(fanfare_node_put_rail_back(pair.sender, 3, &error) == FANFARE_FAILED);
  CHECK(strstr(error.message, "there is no rail 3"));
  CHECK(fanfare_node_take_rail_out(NULL, 0, NULL) == FANFARE_INVALID_ARGUMENT);
  CHECK(fanfare_node_put_rail_back(NULL, 0, NULL) == FANFARE_INVALID_ARGUMENT);
  CHECK(delivers_one_more(&pair));
  close_pair(&pair);
}
