"""A task that needs no backbone."""

from functools import partial
from statistics import median

from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.connection import Connection
from benchmarks.harness.tasks import model_call, shipped
from tests.makers import random_standalone, wav


def standalone(bench: Bench) -> Rows:
    """A 1 s clip through `keywords`, and through an SLS task: untrained, which takes as long."""
    (sound,) = bench.sounds(1, 1)
    files = {"keywords": shipped("keywords"), "sls": random_standalone("sls")}
    calls = {name: model_call(bench.engine, file, sound) for name, file in files.items()}
    model = bench.in_turns(calls, 20)
    bench.client.publish(files["sls"].to_bytes())
    post = partial(Connection(bench.server.url).classify, wav(sound))
    request = bench.in_turns({name: partial(post, name) for name in files}, 20)
    for name in files:
        yield {
            "task": name,
            "model call ms": median(model[name]),
            "x faster": median(model["keywords"]) / median(model[name]),
            "request ms": median(request[name]),
        }
