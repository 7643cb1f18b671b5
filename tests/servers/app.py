"""A WSGI application that, like many, runs a query when it is imported."""

import json
import os

import aioglob

scanner = aioglob.Scanner(os.environ["ROOT"])
scanner.find_sync("**")
aioglob.find_sync("**", os.environ["ROOT"])


def application(environ, start_response):
    cached = scanner.find_sync("**", timeout=20)
    one_shot = aioglob.find_sync("**", os.environ["ROOT"], timeout=20)
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps({"process": os.getpid(), "totals": [cached.total, one_shot.total]}).encode()]
