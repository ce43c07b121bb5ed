"""A locustfile that ends after --requests. Locust exits with 1 if any of them failed."""

import itertools

import gevent
from locust import FastHttpUser, events, task

started, finished = itertools.count(), itertools.count(1)


@events.init_command_line_parser.add_listener
def add_options(parser):
    parser.add_argument("--requests", type=int, default=1)


class Reader(FastHttpUser):
    @task
    def read(self):
        requests = self.environment.parsed_options.requests
        while (number := next(started)) < requests:
            # One name, or Locust would keep statistics for each path.
            self.client.get(f"/tasks/{number}", name="/tasks/id")
            if next(finished) == requests:
                gevent.spawn_later(0.05, self.environment.runner.quit)
        gevent.sleep(3600)
