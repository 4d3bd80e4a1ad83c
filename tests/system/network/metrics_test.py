"""The metrics server's answers, as they are on the wire."""

import re
import sys

from tests.support.harness import LabTest
from tests.support.scenarios import command

# An HTTP client would hide a body that follows the answer to HEAD.
ASK = """
import socket, sys
with socket.create_connection(("127.0.0.1", 9464)) as server:
    server.sendall(f"{sys.argv[1]} HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n".encode())
    sys.stdout.buffer.write(server.makefile("rb").read())
"""


class Methods(LabTest):
    def test_head_is_answered_as_get_without_the_body(self):
        (host,) = self.lab.namespaces("host")
        command.subscribe([host], command.write_config(self.lab, [{}], **command.METRICS), "t")

        def ask(request):
            head, _, body = host.run(sys.executable, "-c", ASK, request).partition("\r\n\r\n")
            length = int(re.search(r"Content-Length: (\d+)", head)[1])
            return head.replace(f"Length: {length}", "Length:"), length, body

        for target, status in (("/metrics", 200), ("/metrics?name=x", 200), ("/", 404), ("/metrics2", 404)):
            head, length, body = ask(f"GET {target}")
            self.assertTrue(head.startswith(f"HTTP/1.1 {status} "), head)
            self.assertEqual(length, len(body))
            same_head, similar_length, no_body = ask(f"HEAD {target}")
            self.assertEqual((same_head, no_body), (head, ""))
            self.assertAlmostEqual(similar_length, length, delta=length / 10)  # Counters move between the two.
        self.assertTrue(ask("POST /metrics")[0].startswith("HTTP/1.1 404 "))
