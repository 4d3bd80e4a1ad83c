#include <fanfare/fanfare_c.h>
#include <stdio.h>

static void print(void* output, const fanfare_message* message) {
  fprintf(output, "%.*s\n", (int)message->size, (const char*)message->data);
}

// Takes its configuration as YAML text.
int main(int argc, char** argv) {
  fanfare_node* node = NULL;
  fanfare_subscriber* subscriber = NULL;
  fanfare_publisher* publisher = NULL;
  fanfare_topic* topic = NULL;
  fanfare_error error;
  if (fanfare_node_open_yaml(argc > 1 ? argv[1] : NULL, NULL, NULL, &node, &error) ||
      fanfare_subscriber_open(node, "greetings", 0, &subscriber, &error) ||
      fanfare_publisher_open(node, "greetings", &publisher, &error) ||
      fanfare_publisher_topic(publisher, NULL, &topic, &error)) {
    fprintf(stderr, "%s\n", error.message);
    return 2;
  }

  size_t delivered = 0;
  fanfare_status status = fanfare_topic_publish(topic, "hello from C", 12, 0, 0);
  while (status == FANFARE_OK && delivered == 0) {
    status = fanfare_subscriber_wait(subscriber, INT64_C(20000000000));
    if (status == FANFARE_OK) status = fanfare_subscriber_poll(subscriber, print, NULL, stdout, 1, &delivered);
  }

  fanfare_subscriber_destroy(subscriber);
  fanfare_publisher_destroy(publisher);
  fanfare_node_destroy(node);
  return status != FANFARE_OK;
}
