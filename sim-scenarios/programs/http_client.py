"""Adds numbers to one of the services in http/, and then lists them: http_client.py SECONDS"""

import sys

from history import fill_set, read_set
from web import request

fill_set(float(sys.argv[1]), lambda value: request("server:8000", "PUT", f"/{value}"))
read_set(lambda: [int(word) for word in request("server:8000", "GET", "/").split()])
