"""Everyday Python: JSON, regular expressions, sorting and compression. Usage: job.py [ROUNDS]"""

import json
import random
import re
import sys
import zlib
from collections import Counter


def one_round(generator: random.Random) -> int:
    orders = [
        {"id": n, "customer": f"customer{generator.randrange(500)}", "price": generator.random()}
        for n in range(10_000)
    ]
    text = json.dumps(orders)
    by_price = sorted(json.loads(text), key=lambda order: float(order["price"]))
    customers = Counter(re.findall(r"customer\d+", text))
    return len(by_price) + len(customers) + len(zlib.compress(text.encode(), 1))


if __name__ == "__main__":
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 50
    for seed in range(rounds):
        one_round(random.Random(seed))
