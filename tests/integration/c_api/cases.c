#define _POSIX_C_SOURCE 200809L

#include "tests/integration/c_api/cases.h"

#include <fanfare/fanfare_c.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const int64_t kPatience = INT64_C(20000000000);

typedef struct Link {
  fanfare_node* node;
  fanfare_publisher* publisher;
  fanfare_topic* topic;
  fanfare_subscriber* subscriber;
} Link;

// What the handlers saw. `text` is "topic=payload;" for each short message.
typedef struct Inbox {
  char text[256];
  size_t messages;
  fanfare_message last;
  size_t events[FANFARE_EVENT_SUBSCRIPTION_REFUSED + 1];
  fanfare_event loss;
  // Of the last message.
  bool has_origin_time;
  int64_t origin_time;
  int64_t receive_time;
  char publisher[32];
  uint32_t pid;
  bool repaired;
  bool more_waiting;
} Inbox;

static void on_message(void* context, const fanfare_message* message) {
  Inbox* inbox = context;
  const size_t used = strlen(inbox->text);
  if (message->size < 32) {
    snprintf(inbox->text + used, sizeof inbox->text - used, "%.*s=%.*s;", (int)message->topic.size, message->topic.data,
             (int)message->size, (const char*)message->data);
  }
  inbox->last = *message;
  inbox->has_origin_time = fanfare_message_origin_time(message, &inbox->origin_time);
  inbox->receive_time = fanfare_message_receive_time(message);
  fanfare_publisher_info publisher;
  fanfare_message_publisher(message, &publisher);
  snprintf(inbox->publisher, sizeof inbox->publisher, "%.*s", (int)publisher.name.size, publisher.name.data);
  inbox->pid = publisher.pid;
  inbox->repaired = fanfare_message_repaired(message);
  inbox->more_waiting = fanfare_message_more_waiting(message);
  ++inbox->messages;
}

static void on_event(void* context, const fanfare_event* event) {
  Inbox* inbox = context;
  ++inbox->events[event->kind];
  if (event->kind == FANFARE_EVENT_LOSS) inbox->loss = *event;
}

static fanfare_node* open_node(const char* settings) {
  char yaml[256];
  snprintf(yaml, sizeof yaml, "domain: c-api-%ld-%ld\n%s", (long)getpid(), (long)clock(), settings);
  fanfare_node* node = NULL;
  CHECK(fanfare_node_open_yaml(yaml, NULL, NULL, &node, NULL) == FANFARE_OK);
  return node;
}

static Link open_link(const char* settings) {
  Link link = {.node = open_node(settings)};
  CHECK(fanfare_subscriber_open(link.node, "a", 0, &link.subscriber, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_open(link.node, "a", &link.publisher, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_topic(link.publisher, NULL, &link.topic, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_wait_for_subscribers(link.publisher, 1, kPatience) == FANFARE_OK);
  return link;
}

static void close_link(const Link* link) {
  fanfare_subscriber_destroy(link->subscriber);
  fanfare_publisher_destroy(link->publisher);
  fanfare_node_destroy(link->node);
}

// Polls until `count`, a field of the inbox, reaches `goal`.
static void receive(fanfare_subscriber* subscriber, Inbox* inbox, const size_t* count, size_t goal) {
  while (fanfare_subscriber_poll(subscriber, on_message, on_event, inbox, 16, NULL) == FANFARE_OK && *count < goal) {
    if (fanfare_subscriber_wait(subscriber, kPatience) != FANFARE_OK) break;
  }
  CHECK(*count == goal);
}

static fanfare_status say(fanfare_topic* topic, const char* text) {
  return fanfare_topic_publish(topic, text, strlen(text), 0, 0);
}

static void deliver_a_stream(const char* settings) {
  Link link = open_link(settings);
  Inbox inbox = {0};
  CHECK(say(link.topic, "one") == FANFARE_OK);
  CHECK(fanfare_topic_publish(link.topic, NULL, 0, FANFARE_FOREVER, 0) == FANFARE_OK);
  receive(link.subscriber, &inbox, &inbox.messages, 2);
  CHECK(strcmp(inbox.text, "a=one;a=;") == 0);
  CHECK(inbox.last.sequence == 2 && inbox.last.stream != 0);
  CHECK(inbox.last.send_time_ns / 1000000000 > time(NULL) - 600);
  CHECK(inbox.events[FANFARE_EVENT_STREAM_STARTED] == 1);

  CHECK(fanfare_publisher_subscriber_count(link.publisher) == 1);
  CHECK(fanfare_publisher_poll(link.publisher, on_event, &inbox) == FANFARE_OK);
  CHECK(inbox.events[FANFARE_EVENT_SUBSCRIBER_JOINED] == 1);
  fanfare_drain_result drain;
  CHECK(fanfare_publisher_close(link.publisher, kPatience, &drain) == FANFARE_OK);
  CHECK(drain.complete == 1 && drain.all_sent);
  CHECK(fanfare_publisher_drain(link.publisher) == FANFARE_OK);
  CHECK(say(link.topic, "late") == FANFARE_CLOSED);
  receive(link.subscriber, &inbox, &inbox.events[FANFARE_EVENT_STREAM_ENDED], 1);
  close_link(&link);
}

static void delivers_a_stream_with_its_events(void) {
  deliver_a_stream("topics: {a: {timestamps: true}}");
  deliver_a_stream("shared_memory: false\ntopics: {a: {timestamps: true}}");
}

static void a_loan_is_published_shrunk_or_dropped(void) {
  Link link = open_link("");
  Inbox inbox = {0};
  void* room = NULL;
  void* second = &room;
  CHECK(fanfare_topic_publish_loan(link.topic, 0, 0) == FANFARE_CLOSED);
  CHECK(fanfare_topic_loan(link.topic, 8, 0, &room) == FANFARE_OK);
  fanfare_topic_drop_loan(link.topic);

  CHECK(fanfare_topic_loan(link.topic, 8, kPatience, &room) == FANFARE_OK);
  CHECK((uintptr_t)room % 8 == 0);
  if (room) memcpy(room, "in place", 8);  // NOLINT(bugprone-not-null-terminated-result): a payload is not a string.
  CHECK(fanfare_topic_loan(link.topic, 8, 0, &second) == FANFARE_LOAN_OPEN && second == NULL);
  CHECK(say(link.topic, "barges in") == FANFARE_LOAN_OPEN);
  CHECK(fanfare_topic_publish_loan(link.topic, 9, 0) == FANFARE_TOO_LARGE);
  CHECK(fanfare_topic_publish_loan(link.topic, 2, 0) == FANFARE_OK);
  CHECK(fanfare_topic_publish_loan(link.topic, 2, 0) == FANFARE_CLOSED);
  receive(link.subscriber, &inbox, &inbox.messages, 1);
  CHECK(strcmp(inbox.text, "a=in;") == 0 && inbox.last.sequence == 1);

  CHECK(fanfare_topic_loan(link.topic, 8, 0, &room) == FANFARE_OK);  // Left for the publisher to drop.
  close_link(&link);
}

static void a_full_buffer_is_an_answer(void) {
  static const char payload[16384];
  Link link = open_link("topics: {a: {buffer: 64KiB, evict_after: 60s}}");
  CHECK(fanfare_topic_max_message_size(link.topic) == sizeof payload);
  void* room = NULL;
  CHECK(fanfare_topic_loan(link.topic, sizeof payload + 1, 0, &room) == FANFARE_TOO_LARGE);

  size_t sent = 0;
  while (sent < 100 && fanfare_topic_publish(link.topic, payload, sizeof payload, 1000000, 0) == FANFARE_OK) ++sent;
  CHECK(sent > 0 && sent < 100);
  CHECK(fanfare_topic_publish(link.topic, payload, sizeof payload, -1, 0) == FANFARE_BACK_PRESSURED);
  Inbox inbox = {0};
  receive(link.subscriber, &inbox, &inbox.messages, sent);
  CHECK(fanfare_topic_publish(link.topic, payload, sizeof payload, kPatience, 0) == FANFARE_OK);
  close_link(&link);
}

static void passing_over_messages_is_a_loss_event(void) {
  Link link = open_link("");
  Inbox inbox = {0};
  CHECK(say(link.topic, "first") == FANFARE_OK);
  receive(link.subscriber, &inbox, &inbox.messages, 1);
  CHECK(say(link.topic, "old") == FANFARE_OK && say(link.topic, "old") == FANFARE_OK);
  CHECK(say(link.topic, "new") == FANFARE_OK);
  size_t passed = 0;
  CHECK(fanfare_subscriber_jump_to_newest(link.subscriber, &passed) == FANFARE_OK && passed == 2);
  receive(link.subscriber, &inbox, &inbox.messages, 2);
  CHECK(strcmp(inbox.text, "a=first;a=new;") == 0);
  CHECK(inbox.loss.cause == FANFARE_LOSS_PASSED_OVER && inbox.loss.sequence == 2 && inbox.loss.count == 2);
  close_link(&link);
}

static void subscriptions_come_and_go(void) {
  fanfare_node* node = open_node("topics: {md.*: {channels: 1}}");
  Link link = {0};
  fanfare_topic* other = NULL;
  fanfare_topic* again = NULL;
  CHECK(fanfare_subscriber_open(node, "md.x", FANFARE_FROM_OLDEST, &link.subscriber, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_open(node, "md.*", &link.publisher, NULL) == FANFARE_OK);
  fanfare_node_destroy(node);  // Its publisher and subscriber carry on.
  CHECK(fanfare_publisher_topic(link.publisher, NULL, &other, NULL) == FANFARE_CONFIG_ERROR);
  CHECK(fanfare_publisher_topic(link.publisher, "md.x", &link.topic, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_topic(link.publisher, "md.y", &other, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_topic(link.publisher, "md.y", &again, NULL) == FANFARE_OK && again == other);

  CHECK(fanfare_subscriber_subscribe(link.subscriber, "md.y", NULL) == FANFARE_OK);
  CHECK(fanfare_subscriber_unsubscribe(link.subscriber, "md.x") == FANFARE_OK);
  CHECK(fanfare_subscriber_unsubscribe(link.subscriber, "md.x") == FANFARE_NOT_SUBSCRIBED);
  CHECK(say(link.topic, "1") == FANFARE_OK && say(other, "2") == FANFARE_OK);
  Inbox inbox = {0};
  receive(link.subscriber, &inbox, &inbox.messages, 1);
  CHECK(strcmp(inbox.text, "md.y=2;") == 0);
  close_link(&link);
}

static void the_descriptor_wakes_an_event_loop(void) {
  Link link = open_link("");
  Inbox inbox = {0};
  struct pollfd watched = {.fd = fanfare_subscriber_descriptor(link.subscriber), .events = POLLIN};
  receive(link.subscriber, &inbox, &inbox.events[FANFARE_EVENT_STREAM_STARTED], 1);
  bool armed = false;
  for (int attempt = 0; attempt < 1000 && !armed; ++attempt) {
    CHECK(fanfare_subscriber_poll(link.subscriber, on_message, NULL, &inbox, 16, NULL) == FANFARE_OK);
    armed = fanfare_subscriber_arm(link.subscriber);
  }
  CHECK(armed);
  CHECK(say(link.topic, "wake") == FANFARE_OK);
  CHECK(poll(&watched, 1, 20000) == 1);
  receive(link.subscriber, &inbox, &inbox.messages, 1);
  close_link(&link);
}

static void drive_the_rails(const char* settings) {
  Link link = open_link(settings);
  Inbox inbox = {0};
  CHECK(fanfare_topic_publish(link.topic, "held", 4, 0, FANFARE_SEND_MORE) == FANFARE_OK);
  bool worked = false;
  CHECK(fanfare_node_poll(link.node, &worked) == FANFARE_OK && worked);
  receive(link.subscriber, &inbox, &inbox.messages, 1);
  uint64_t published = 0;
  CHECK(fanfare_node_counter(link.node, "messages_published", &published, NULL) == FANFARE_OK && published == 1);
  close_link(&link);
}

static void the_caller_can_drive_the_rails(void) {
  drive_the_rails("threading: caller");
  drive_the_rails("threading: caller\nshared_memory: false");
}

static void waits_time_out(void) {
  Link link = {.node = open_node("")};
  CHECK(fanfare_subscriber_open(link.node, "a", FANFARE_OBSERVE | FANFARE_FROM_LAST, &link.subscriber, NULL) ==
        FANFARE_OK);
  CHECK(fanfare_subscriber_wait(link.subscriber, 1000000) == FANFARE_TIMED_OUT);
  CHECK(fanfare_publisher_open(link.node, "a", &link.publisher, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_wait_for_subscribers(link.publisher, 1, 100000000) == FANFARE_TIMED_OUT);
  close_link(&link);
}

static void failures_name_their_cause(void) {
  fanfare_error error;
  fanfare_node* node = (fanfare_node*)(void*)&error;
  CHECK(fanfare_node_open_yaml("domian: x", NULL, NULL, &node, &error) == FANFARE_CONFIG_ERROR && node == NULL);
  CHECK(strstr(error.message, "domian") && strstr(error.message, "domain"));
  CHECK(fanfare_node_open_file("/absent.yaml", NULL, NULL, &node, &error) == FANFARE_CONFIG_ERROR);
  CHECK(strstr(error.message, "/absent.yaml"));
  CHECK(fanfare_node_open_yaml("domian: x", NULL, NULL, &node, NULL) == FANFARE_CONFIG_ERROR);

  node = open_node("topics: {a: {}}");
  fanfare_publisher* publisher = NULL;
  uint64_t value = 1;
  CHECK(fanfare_publisher_open(node, "undeclared", &publisher, &error) == FANFARE_CONFIG_ERROR && publisher == NULL);
  CHECK(strstr(error.message, "undeclared"));
  CHECK(fanfare_node_counter(node, "no_such", &value, &error) != FANFARE_OK && strstr(error.message, "no_such"));
  fanfare_node_destroy(node);
}

static void a_symbol_is_one_segment(void) {
  fanfare_error error;
  char name[3 + FANFARE_NAME_CAPACITY] = "md.";
  CHECK(fanfare_escape_segment("BRK.B", 5, name + 3, FANFARE_NAME_CAPACITY, &error) == FANFARE_OK);

  Link link = {.node = open_node("")};
  Inbox inbox = {0};
  CHECK(fanfare_subscriber_open(link.node, "md.*", 0, &link.subscriber, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_open(link.node, "md.*", &link.publisher, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_topic(link.publisher, "md.BRK.B", &link.topic, &error) == FANFARE_CONFIG_ERROR);
  CHECK(strstr(error.message, "write \"md.BRK%2EB\""));
  CHECK(fanfare_publisher_topic(link.publisher, name, &link.topic, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_wait_for_subscribers(link.publisher, 1, kPatience) == FANFARE_OK);
  CHECK(say(link.topic, "x") == FANFARE_OK);
  receive(link.subscriber, &inbox, &inbox.messages, 1);
  CHECK(strcmp(inbox.text, "md.BRK%2EB=x;") == 0);
  close_link(&link);

  size_t size = 0;
  CHECK(fanfare_unescape_segment("a%00b...", 5, name, 4, &size, NULL) == FANFARE_OK);
  CHECK(size == 3 && memcmp(name, "a\0b", 4) == 0);
  CHECK(fanfare_unescape_segment("abc", 3, name, 3, &size, &error) == FANFARE_TOO_LARGE && size == 0 && !name[0]);
  CHECK(strstr(error.message, "4 bytes"));
  CHECK(fanfare_unescape_segment("5%", 2, name, sizeof name, NULL, NULL) == FANFARE_CONFIG_ERROR);
  CHECK(fanfare_escape_segment(NULL, 0, name, sizeof name, NULL) == FANFARE_OK && strcmp(name, "%") == 0);
  CHECK(fanfare_escape_segment(NULL, 1, name, sizeof name, NULL) == FANFARE_INVALID_ARGUMENT);
  CHECK(fanfare_escape_segment("a", 1, NULL, 0, NULL) == FANFARE_INVALID_ARGUMENT);
}

static void a_message_tells_its_origin_and_what_waits_behind_it(void) {
  Link link = open_link("name: feed");
  Inbox inbox = {0};
  fanfare_message_info info = {0};
  void* room = NULL;
  CHECK(fanfare_topic_publish_with(link.topic, "bare", 4, &info, 0, 0) == FANFARE_OK);
  receive(link.subscriber, &inbox, &inbox.messages, 1);
  CHECK(!inbox.has_origin_time && !inbox.repaired && !inbox.more_waiting);
  CHECK(strcmp(inbox.publisher, "feed") == 0 && inbox.pid == (uint32_t)getpid());
  CHECK(inbox.receive_time / 1000000000 > time(NULL) - 600);

  fanfare_message_info_set_origin_time(&info, 1234);
  CHECK(fanfare_topic_publish_with(link.topic, "copied", 6, &info, 0, 0) == FANFARE_OK);
  fanfare_message_info_set_origin_time(&info, -5);
  CHECK(fanfare_topic_loan_with(link.topic, 8, &info, 0, &room) == FANFARE_OK);
  if (room) snprintf(room, 8, "lent");
  CHECK(fanfare_topic_publish_loan(link.topic, 4, 0) == FANFARE_OK);

  fanfare_lag lag;
  CHECK(fanfare_subscriber_lag(link.subscriber, &lag) == FANFARE_OK && lag.messages == 2 && lag.bytes > 10);
  CHECK(fanfare_subscriber_poll(link.subscriber, on_message, on_event, &inbox, 1, NULL) == FANFARE_OK);
  CHECK(inbox.has_origin_time && inbox.origin_time == 1234 && inbox.more_waiting);
  receive(link.subscriber, &inbox, &inbox.messages, 3);
  CHECK(inbox.origin_time == -5 && !inbox.more_waiting);
  CHECK(strcmp(inbox.text, "a=bare;a=copied;a=lent;") == 0);
  CHECK(fanfare_subscriber_lag(link.subscriber, &lag) == FANFARE_OK && lag.messages == 0 && lag.age_ns == 0);
  close_link(&link);
}

static void only_a_subscriber_that_asks_sees_the_cause_of_a_drop(void) {
  Link link = open_link("");
  fanfare_subscriber* asking = NULL;
  const uint32_t flags =
      FANFARE_NAMES_DROPS | FANFARE_RESUME_AT_NEWEST | FANFARE_REFUSE_OTHER_TYPES | FANFARE_EXACT_RECEIVE_TIMES;
  CHECK(fanfare_subscriber_open(link.node, "a", flags, &asking, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_wait_for_subscribers(link.publisher, 2, kPatience) == FANFARE_OK);
  CHECK(fanfare_topic_report_dropped(link.topic, 3, 0) == FANFARE_OK && say(link.topic, "next") == FANFARE_OK);
  Inbox plain = {0};
  Inbox named = {0};
  receive(link.subscriber, &plain, &plain.messages, 1);
  receive(asking, &named, &named.messages, 1);
  CHECK(plain.loss.cause == FANFARE_LOSS_NETWORK && plain.loss.count == 3);
  CHECK(named.loss.cause == FANFARE_LOSS_DROPPED && named.loss.count == 3 && named.last.sequence == 4);
  fanfare_subscriber_destroy(asking);
  close_link(&link);
}

static void a_topic_added_without_waiting_starts_and_misses_its_deadline(void) {
  Link link = open_link("topics: {a: {}, b: {deadline: 1ms}}");
  Inbox inbox = {0};
  fanfare_error error;
  CHECK(fanfare_subscriber_begin_subscribe(link.subscriber, "undeclared", &error) == FANFARE_CONFIG_ERROR);
  CHECK(strstr(error.message, "undeclared"));
  CHECK(fanfare_subscriber_begin_subscribe(link.subscriber, "b", NULL) == FANFARE_OK);
  receive(link.subscriber, &inbox, &inbox.events[FANFARE_EVENT_DEADLINE_MISSED], 1);
  CHECK(inbox.events[FANFARE_EVENT_SUBSCRIBED] == 1);

  fanfare_publisher* publisher = NULL;
  fanfare_topic* topic = NULL;
  CHECK(fanfare_publisher_open(link.node, "b", &publisher, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_topic(publisher, NULL, &topic, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_wait_for_subscribers(publisher, 1, kPatience) == FANFARE_OK);
  CHECK(say(topic, "alive") == FANFARE_OK);
  receive(link.subscriber, &inbox, &inbox.messages, 1);
  CHECK(inbox.events[FANFARE_EVENT_DEADLINE_RECOVERED] == 1);
  fanfare_publisher_destroy(publisher);
  close_link(&link);
}

static Link interrupted;

static void interrupt_both(int number) {
  (void)number;
  fanfare_subscriber_interrupt(interrupted.subscriber);
  fanfare_publisher_interrupt(interrupted.publisher);
}

static void a_signal_handler_ends_endless_waits(void) {
  interrupted = (Link){.node = open_node("")};
  CHECK(fanfare_subscriber_open(interrupted.node, "a", 0, &interrupted.subscriber, NULL) == FANFARE_OK);
  CHECK(fanfare_publisher_open(interrupted.node, "b", &interrupted.publisher, NULL) == FANFARE_OK);
  const struct sigaction action = {.sa_handler = interrupt_both};
  struct sigaction before;
  CHECK(sigaction(SIGUSR1, &action, &before) == 0 && raise(SIGUSR1) == 0 && sigaction(SIGUSR1, &before, NULL) == 0);
  CHECK(fanfare_subscriber_wait(interrupted.subscriber, FANFARE_FOREVER) == FANFARE_TIMED_OUT);
  CHECK(fanfare_publisher_wait_for_subscribers(interrupted.publisher, 1, FANFARE_FOREVER) == FANFARE_TIMED_OUT);
  close_link(&interrupted);
}

static void a_topic_names_its_channel(void) {
  fanfare_node* node = open_node("topics: {a: {}, md.*: {channels: 1}}");
  char channel[FANFARE_CHANNEL_CAPACITY];
  fanfare_error error;
  CHECK(fanfare_node_channel_of(node, "a", channel, 2, NULL) == FANFARE_OK && strcmp(channel, "a") == 0);
  CHECK(fanfare_node_channel_of(node, "md.x", channel, sizeof channel, NULL) == FANFARE_OK);
  CHECK(strcmp(channel, "md.*#0") == 0);
  CHECK(fanfare_node_channel_of(node, "md.x", channel, 6, &error) == FANFARE_TOO_LARGE && !channel[0]);
  CHECK(strstr(error.message, "FANFARE_CHANNEL_CAPACITY"));
  CHECK(fanfare_node_channel_of(node, "undeclared", channel, sizeof channel, NULL) == FANFARE_CONFIG_ERROR);
  fanfare_node_destroy(node);
}

static void wrong_arguments_are_refused(void) {
  Link link = open_link("");
  fanfare_subscriber* subscriber = NULL;
  fanfare_error error;
  const fanfare_status statuses[] = {
      fanfare_node_open_file(NULL, NULL, NULL, NULL, NULL),
      fanfare_subscriber_open(NULL, "a", 0, &subscriber, NULL),
      fanfare_subscriber_open(link.node, NULL, 0, &subscriber, NULL),
      fanfare_subscriber_open(link.node, "a", FANFARE_FROM_LAST | FANFARE_FROM_OLDEST, &subscriber, NULL),
      fanfare_subscriber_open(link.node, "a", 128, &subscriber, &error),
      fanfare_subscriber_poll(link.subscriber, NULL, NULL, NULL, 1, NULL),
      fanfare_subscriber_wait(NULL, 0),
      fanfare_topic_publish(link.topic, NULL, 1, 0, 0),
      fanfare_topic_publish(link.topic, "x", 1, 0, 2),
      fanfare_topic_loan(link.topic, 1, 0, NULL),
      fanfare_publisher_close(NULL, 0, NULL),
      fanfare_topic_publish_with(link.topic, "x", 1, NULL, 0, 0),
      fanfare_topic_report_dropped(NULL, 1, 0),
      fanfare_subscriber_begin_subscribe(link.subscriber, NULL, NULL),
      fanfare_subscriber_lag(link.subscriber, NULL),
      fanfare_node_channel_of(link.node, "a", NULL, 0, NULL),
  };
  for (size_t i = 0; i < sizeof statuses / sizeof *statuses; ++i) CHECK(statuses[i] == FANFARE_INVALID_ARGUMENT);
  CHECK(strstr(error.message, "flag"));
  CHECK(fanfare_subscriber_descriptor(NULL) == -1);
  CHECK(!fanfare_message_origin_time(NULL, NULL) && !fanfare_message_repaired(&(fanfare_message){0}));
  fanfare_subscriber_interrupt(NULL);
  fanfare_publisher_interrupt(NULL);
  close_link(&link);
  close_link(&(Link){0});
}

#define CASE(function) \
  { #function, function }

const struct fanfare_test_case kCases[] = {
    CASE(delivers_a_stream_with_its_events),
    CASE(a_loan_is_published_shrunk_or_dropped),
    CASE(a_full_buffer_is_an_answer),
    CASE(passing_over_messages_is_a_loss_event),
    CASE(subscriptions_come_and_go),
    CASE(the_descriptor_wakes_an_event_loop),
    CASE(the_caller_can_drive_the_rails),
    CASE(waits_time_out),
    CASE(failures_name_their_cause),
    CASE(wrong_arguments_are_refused),
    CASE(a_symbol_is_one_segment),
    CASE(a_message_tells_its_origin_and_what_waits_behind_it),
    CASE(only_a_subscriber_that_asks_sees_the_cause_of_a_drop),
    CASE(a_topic_added_without_waiting_starts_and_misses_its_deadline),
    CASE(a_signal_handler_ends_endless_waits),
    CASE(a_topic_names_its_channel),
    CASE(a_rail_goes_out_and_comes_back_while_messages_flow),
    CASE(the_last_path_and_an_unknown_rail_are_refused),
};
const size_t kCaseCount = sizeof kCases / sizeof *kCases;
