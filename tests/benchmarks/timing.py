import statistics
import time

ROUNDS = 5
ROUND_SECONDS = 0.25
SETTLE_SECONDS = 0.05


def side_by_side(*calls):
    """Return each call's median seconds. The calls take turns, so a slow moment of the machine falls on all."""
    rounds = [[] for _ in calls]
    for call in calls:
        call()
    for _ in range(ROUNDS):
        for call, times in zip(calls, rounds, strict=True):
            # The other library's threads spin for a while after their work.
            time.sleep(SETTLE_SECONDS)
            call()
            start, count = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
                call()
                count += 1
            times.append(elapsed / count)
    return [statistics.median(times) for times in rounds]


def wanted(name, words):
    return all(word in name for word in words)


def table(title, *columns):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
