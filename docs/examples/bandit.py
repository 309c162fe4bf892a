"""Thompson sampling: shows each visitor a banner, and learns which one is clicked most.

Usage: python bandit.py WORKER_URL BROKERS TOPIC
"""

import json
import os
import random
import sys
import time

from confluent_kafka import Producer

from stream_app.client import Client

CLICK_RATES = {"plain": 0.05, "photo": 0.10, "video": 0.40}  # what the bandit has to find out
REWARDS = {"click": 1}
VISITS, ROUND = 200, 10

url, brokers, topic = sys.argv[1:]
producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
visitors = random.Random(1)


def views(client):
    return sum(posterior["n"] for posterior in client.lookup("banners", CLICK_RATES))


def wait_for(client, n):
    """Simulated visitors come faster than their clicks pass through Kafka."""
    deadline = time.monotonic() + 60
    while views(client) < n:
        if time.monotonic() > deadline:
            sys.exit(f"The views are not being counted. Does the stream 'banners' read {topic}?")
        time.sleep(0.02)


with Client(url, token=os.environ.get("DIRICHLET_HTTP__TOKEN")) as client:
    earlier = views(client)
    for first in range(0, VISITS, ROUND):
        seeds = range(first, first + ROUND)  # so that a run repeats; leave `seed` out in real use
        shown = [client.compare("banners", CLICK_RATES, REWARDS, seed=s)["choice"] for s in seeds]
        for banner in shown:
            result = "click" if visitors.random() < CLICK_RATES[banner] else "ignore"
            producer.produce(topic, json.dumps({"banner": banner, "result": result}))
        producer.flush(30)
        wait_for(client, earlier + first + ROUND)

    p_best = client.compare("banners", CLICK_RATES, REWARDS)["p_best"]
    for posterior in client.lookup("banners", CLICK_RATES):
        banner = posterior["key"]
        print(f"{banner}: shown {posterior['n']} times, best with chance {p_best[banner]:.2f}")
