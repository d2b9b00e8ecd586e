"""Asks pywb for pages, with no server: `pywb_client.py PREFIX REQUESTS`. It prints each body in hexadecimal."""

import json
import sys

from pywb.apps.frontendapp import FrontEndApp
from werkzeug.test import Client

client = Client(FrontEndApp())
bodies = []
for method, path, content_type, body in json.loads(sys.argv[2]):
    reply = client.open(sys.argv[1] + path, method=method, data=body, content_type=content_type or None)
    bodies.append(reply.get_data().hex())
print(json.dumps(bodies))
