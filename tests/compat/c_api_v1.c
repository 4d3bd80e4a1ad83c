// A program written against version 1 of the C API. It prints the layouts and numbers that bindings depend on, then
// relays the first message of topic `in` to topic `out`.
#include <fanfare/fanfare_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t kPatience = INT64_C(20000000000);

static void must(fanfare_status status) {
  if (status == FANFARE_OK) return;
  fprintf(stderr, "%s\n", fanfare_status_text(status));
  exit(1);
}

static void relay(void* out, const fanfare_message* message) {
  void* room = NULL;
  must(fanfare_topic_loan(out, message->size, kPatience, &room));
  memcpy(room, message->data, message->size);
  must(fanfare_topic_publish_loan(out, message->size, 0));
  must(fanfare_topic_publish(out, message->topic.data, message->topic.size, 0, 0));
}

static void print_layouts(void) {
  printf("message %zu %zu %zu %zu %zu\n", offsetof(fanfare_message, size), offsetof(fanfare_message, topic),
         offsetof(fanfare_message, stream), offsetof(fanfare_message, sequence),
         offsetof(fanfare_message, send_time_ns));
  printf("event %zu %zu %zu %zu %zu %zu %zu\n", offsetof(fanfare_event, cause), offsetof(fanfare_event, channel),
         offsetof(fanfare_event, stream), offsetof(fanfare_event, sequence), offsetof(fanfare_event, count),
         offsetof(fanfare_event, rail), offsetof(fanfare_event, text));
  printf("sizes %zu %zu\n", sizeof(fanfare_error), sizeof(fanfare_drain_result));
  printf("last enumerators %d %d %d\n", FANFARE_FAILED, FANFARE_EVENT_RAIL_UP, FANFARE_LOSS_PASSED_OVER);
  printf("flags %d %d %d %d\n", FANFARE_SEND_MORE, FANFARE_FROM_OLDEST, FANFARE_FROM_LAST, FANFARE_OBSERVE);
}

int main(void) {
  print_layouts();
  fanfare_node* node = NULL;
  fanfare_subscriber* subscriber = NULL;
  fanfare_publisher* publisher = NULL;
  fanfare_topic* out = NULL;
  must(fanfare_node_open_file(NULL, NULL, NULL, &node, NULL));
  must(fanfare_subscriber_open(node, "in", 0, &subscriber, NULL));
  must(fanfare_publisher_open(node, "out", &publisher, NULL));
  must(fanfare_publisher_topic(publisher, NULL, &out, NULL));
  must(fanfare_publisher_wait_for_subscribers(publisher, 1, kPatience));
  fprintf(stderr, "ready %s\n", fanfare_version());

  for (size_t delivered = 0; delivered == 0;) {
    must(fanfare_subscriber_wait(subscriber, kPatience));
    must(fanfare_subscriber_poll(subscriber, relay, NULL, out, 1, &delivered));
  }
  fanfare_subscriber_destroy(subscriber);
  must(fanfare_publisher_close(publisher, kPatience, NULL));
  fanfare_publisher_destroy(publisher);
  fanfare_node_destroy(node);
  return 0;
}
