// A C program written against release 1.0, for a host with eth0 and eth1. It prints the library's version, then each
// message that it sends itself.
#include <fanfare/fanfare_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t kPatience = INT64_C(30000000000);
static const char kSettings[] =
    "shared_memory: false\n"
    "rails: [{interface: eth0}, {interface: eth1, packet_size: 1200}]\n"
    "topics: {orders: {buffer: 1MiB}, md.*: {channels: 2, timestamps: true}, camera: {slow_subscriber: skip}}\n";

static fanfare_error error;

static void must(fanfare_status status) {
  if (status == FANFARE_OK) return;
  fprintf(stderr, "%s %s\n", fanfare_status_text(status), error.message);
  exit(1);
}

static void print(void* output, const fanfare_message* message) {
  fprintf(output, "%.*s: %.*s%s\n", (int)message->topic.size, message->topic.data, (int)message->size,
          (const char*)message->data, message->send_time_ns ? ", timestamped" : "");
}

static void exchange(fanfare_node* node, const char* name) {
  fanfare_subscriber* subscriber = NULL;
  fanfare_publisher* publisher = NULL;
  fanfare_topic* topic = NULL;
  must(fanfare_subscriber_open(node, name, FANFARE_FROM_OLDEST, &subscriber, &error));
  must(fanfare_publisher_open(node, name, &publisher, &error));
  must(fanfare_publisher_topic(publisher, NULL, &topic, &error));
  must(fanfare_publisher_wait_for_subscribers(publisher, 1, kPatience));
  must(fanfare_topic_publish(topic, "hello", strlen("hello"), kPatience, 0));
  for (size_t delivered = 0; delivered == 0;) {
    must(fanfare_subscriber_wait(subscriber, kPatience));
    must(fanfare_subscriber_poll(subscriber, print, NULL, stdout, 1, &delivered));
  }
  fanfare_drain_result drain;
  must(fanfare_publisher_close(publisher, kPatience, &drain));
  printf("%zu complete\n", drain.complete);
  fanfare_publisher_destroy(publisher);
  fanfare_subscriber_destroy(subscriber);
}

int main(void) {
  printf("%s\n", fanfare_version());
  fanfare_node* node = NULL;
  must(fanfare_node_open_yaml(kSettings, NULL, NULL, &node, &error));
  exchange(node, "orders");
  exchange(node, "md.eq");
  exchange(node, "camera");
  fanfare_node_destroy(node);
  return 0;
}
