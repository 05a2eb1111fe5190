import hashlib
import logging
import multiprocessing
import random
import threading
from contextlib import contextmanager, suppress

from auricle.client.client import Client
from auricle.errors import Unavailable
from auricle_server.app import serve
from auricle_server.settings import Settings
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, free_port, wait_until


def serve_quietly(settings):
    logging.disable(logging.INFO)
    serve(settings.model_copy(update={"log_requests": False}))


@contextmanager
def forked_server(store, backbone):
    """Forked from a process that has done the imports, which are most of a start."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["pytest", "auricle_server.app", "auricle.engine.openvino.runner"]
    )
    settings = Settings(
        port=free_port(), store=str(store), backbone=str(backbone.folder), admin_token=TOKEN
    )
    (process := context.Process(target=serve_quietly, args=[settings])).start()

    def answers():
        assert process.is_alive(), "The store did not open."
        with suppress(Unavailable):
            return client.keys() == []

    try:
        with Client(f"127.0.0.1:{settings.port}", token=TOKEN, retries=0) as client:
            wait_until(answers)
            yield process, client
    finally:
        process.kill()
        process.join()


def write_until_killed(client, files, chance, acknowledged):
    """Notes the revision and the event of each write that returns."""
    with suppress(Unavailable):
        while True:
            found = client.task("t")
            others = [v.version for v in found.versions if v.version != found.version]
            action, entry = chance.random(), found.revision + 1
            if action < 0.5 or not others:
                fresh = [f for f in files if hashlib.sha256(f).hexdigest() != found.digest]
                reply = client.publish(chance.choice(fresh))
                acknowledged[entry] = {"version": reply.version, "digest": reply.digest}
            elif action < 0.7:
                version = client.make_live("t", chance.choice(others)).version
                acknowledged[entry] = {"event": "made_live", "version": version}
            elif action < 0.9:
                client.delete("t")
                acknowledged[entry] = {"event": "deleted"}
                client.restore("t")
                acknowledged[entry + 1] = {"event": "restored"}
            else:
                pruned = client.prune("t", keep=0).pruned
                acknowledged[entry] = {"event": "pruned", "versions": pruned}


def test_kill_9_loses_nothing_that_was_acknowledged(soak, backbone, tmp_path):
    kills, chance = soak.size(4, 200), random.Random(0)
    files = [random_task(backbone, "t", seed).to_bytes() for seed in range(4)]
    acknowledged, lost = {}, []
    for life in range(kills + 1):
        with forked_server(tmp_path, backbone) as (process, client):
            if not life:
                client.publish(files[0])
            log = {entry.revision: entry.model_dump() for entry in client.log("t")}
            lost += [
                n for n, said in acknowledged.items() if not said.items() <= log.get(n, {}).items()
            ]
            found = client.restore("t")
            for version in found.versions:
                data = client.download("t", version.version)
                assert hashlib.sha256(data).hexdigest() == version.digest
            assert client.classify(wav(tone(440)), "t").version == found.version
            if life < kills:
                threading.Timer(chance.uniform(0, 0.15), process.kill).start()
                write_until_killed(client, files, random.Random(life), acknowledged)
    soak.none(f"acknowledged writes lost over {kills} kills", lost, len(acknowledged))
