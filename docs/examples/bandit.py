"""Thompson sampling: shows each visitor a banner, and learns which one is clicked most.

Usage: python bandit.py WORKER_URL BROKERS TOPIC
"""

import json
import os
import random
import sys

from confluent_kafka import Producer

from stream_app.client import Client

CLICK_RATES = {"plain": 0.05, "photo": 0.10, "video": 0.40}  # what the bandit has to find out
REWARDS = {"click": 1}

url, brokers, topic = sys.argv[1:]
producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
visitors = random.Random(1)

with Client(url, token=os.environ.get("DIRICHLET_HTTP__TOKEN")) as client:
    for visit in range(200):
        banner = client.compare("banners", CLICK_RATES, REWARDS, seed=visit)["choice"]
        result = "click" if visitors.random() < CLICK_RATES[banner] else "ignore"
        producer.produce(topic, json.dumps({"banner": banner, "result": result}))
        producer.flush()

    p_best = client.compare("banners", CLICK_RATES, REWARDS)["p_best"]
    for posterior in client.lookup("banners", CLICK_RATES):
        banner = posterior["key"]
        print(f"{banner}: shown {posterior['n']} times, best with chance {p_best[banner]:.2f}")
