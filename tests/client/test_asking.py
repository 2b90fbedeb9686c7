"""`Classifier`, and the clients' twins for asyncio."""

import asyncio
import math
import signal
import subprocess
import sys

import numpy as np
import pytest

from osnnd.client import (
    AsyncClassifier,
    AsyncControl,
    AsyncPublisher,
    AsyncSubscriber,
    Classifier,
    Keys,
    Refused,
    Unanswered,
    Unreachable,
)
from osnnd.config.keys import generate
from osnnd.model import load
from tests.support import CENTRES, FAR, PATIENCE, run, saved, small_model

NAMES = ["ant", "bee", "cat"]


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(request__bind=["ipc://ask.sock"]).start()


def test_a_vector_and_a_batch_get_typed_results(daemon):
    with Classifier(daemon.request, "door") as classifier:
        known = classifier.classify(np.array([[0.1, 0]]), "a", meta={"photo": 1})
        batch = classifier.classify_batch([CENTRES["bee"], FAR] * 1_500)
        assert classifier.classify_batch(np.zeros((0, 2))) == []

    assert (known.id, known.label, known.nearest, known.meta) == ("a", "ant", "ant", {"photo": 1})
    assert (known.model, known.source) == (small_model().id, "door")
    assert (known.distance, known.ratio) == (pytest.approx(0.1), known.score)
    assert [result.label for result in batch] == ["bee", None] * 1_500


def test_a_bad_row_is_never_taken_for_a_stranger(daemon):
    with Classifier(daemon.request) as classifier:
        for x, code in ([math.nan, 0], "not_finite"), ([1, 2, 3], "bad_dimension"):
            with pytest.raises(Refused) as refusal:
                classifier.classify(x)
            assert refusal.value.code == code
        with pytest.raises(Refused, match="Row 1 ") as refusal:
            classifier.classify_batch([CENTRES["ant"], [math.inf, 0]])

    good, bad = refusal.value.details["results"]
    assert (good.label, bad.code) == ("ant", "not_finite")


def test_a_late_reply_answers_nobody_and_a_restart_is_survived(daemon):
    with Classifier(daemon.request, timeout=PATIENCE) as classifier:
        classifier.classify(FAR)
        daemon.process.send_signal(signal.SIGSTOP)
        classifier.timeout = 0.2
        with pytest.raises(Unanswered):
            classifier.classify(CENTRES["ant"])
        daemon.process.send_signal(signal.SIGCONT)
        classifier.timeout = PATIENCE
        assert classifier.classify(CENTRES["bee"]).label == "bee"

        daemon.stop(signal.SIGKILL)
        classifier.timeout = 0.2
        with pytest.raises((Unreachable, Unanswered)):
            classifier.classify(CENTRES["ant"])
        daemon.start()
        classifier.timeout = PATIENCE
        assert classifier.classify(CENTRES["cat"]).label == "cat"


def test_many_tasks_share_a_classifier_through_cancellations_and_a_restart(daemon):
    async def label(classifier, number):
        result = await classifier.classify(CENTRES[NAMES[number % 3]], number)
        return result.id, result.label

    async def main():
        expected = [(number, NAMES[number % 3]) for number in range(3_000)]
        async with AsyncClassifier(daemon.request, timeout=PATIENCE) as classifier:
            await label(classifier, 0)
            daemon.process.send_signal(signal.SIGSTOP)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(label(classifier, 1), 0.1)
            daemon.process.send_signal(signal.SIGCONT)
            assert await asyncio.gather(*(label(classifier, n) for n in range(3_000))) == expected

            daemon.stop()
            waiting = asyncio.gather(*(label(classifier, n) for n in range(3_000)))
            await asyncio.to_thread(daemon.start)
            assert await waiting == expected
            assert (await classifier.classify_batch([FAR]))[0].label is None

    asyncio.run(main())


def test_the_twins_do_what_the_blocking_clients_do(daemon, folder):
    async def main():
        async with (
            AsyncControl(daemon.control) as control,
            AsyncSubscriber(daemon.output, "label/") as results,
            AsyncPublisher(daemon.input, "door") as vectors,
        ):
            first = asyncio.create_task(results.receive())
            await asyncio.gather(*(vectors.send(CENTRES["ant"], n) for n in range(3_000)))
            await vectors.send_batch([FAR], ["last"])
            ids = [(await first).body["id"]]
            async for message in results:
                ids.append(message.body["id"])
                if ids[-1] == "last":
                    break
            assert sorted(ids[:-1]) == list(range(3_000))
            with pytest.raises(TimeoutError):
                await results.receive(0.05)

            status, told = await asyncio.gather(
                control.status(), control.feedback([("door", 7, "ant")])
            )
            assert (status["missed"], told["matched"]) == (0, 1)
            await control.export(folder / "out.osnn")
            with pytest.raises(Refused, match="eel"):
                await control.rename("eel", "elk")

    asyncio.run(main())
    assert load(folder / "out.osnn").id == small_model().id


def test_a_twin_that_finds_no_daemon_says_so_and_lets_other_tasks_run(folder):
    async def main():
        nowhere = f"ipc://{folder}/nobody"
        async with (
            AsyncClassifier(nowhere, timeout=0.2) as classifier,
            AsyncControl(nowhere, timeout=0.2) as control,
            AsyncPublisher(nowhere, timeout=0.2) as publisher,
        ):
            listening = AsyncSubscriber(nowhere, timeout=0.2).__aenter__()
            tries = [classifier.classify(FAR), control.status(), publisher.send(FAR), listening]
            tasks = list(map(asyncio.create_task, tries))
            for _ in range(5):
                await asyncio.sleep(0)
            assert not any(task.done() for task in tasks)
            return await asyncio.gather(*tasks, return_exceptions=True)

    assert list(map(type, asyncio.run(main()))) == [Unreachable] * 4


def test_a_client_that_is_closed_says_so_and_one_that_is_forgotten_hangs_nothing(daemon):
    async def main():
        async with AsyncSubscriber(daemon.output) as results:
            waiting = asyncio.create_task(results.receive(PATIENCE))
            await asyncio.sleep(0)
            await asyncio.sleep(0)
        for call in waiting, results.receive():
            with pytest.raises(ValueError, match="closed"):
                await call

    asyncio.run(main())
    code = f"""
import asyncio, gc
from osnnd.client import AsyncClassifier
classifier = AsyncClassifier({daemon.request!r})
print(asyncio.run(classifier.classify([0, 0])).label)
del classifier
gc.collect()
"""
    assert subprocess.check_output([sys.executable, "-c", code], timeout=PATIENCE) == b"ant\n"


def test_under_curve_only_a_listed_key_is_answered(new_daemon, folder):
    server, listed, other = (generate(folder / name) for name in ("daemon", "data/cam", "other"))
    security = {"security__secret_key_file": server[1], "security__data_keys_dir": folder / "data"}
    daemon = new_daemon(request__bind=["tcp://127.0.0.1:*"], **security).start()

    with Classifier(daemon.request, keys=Keys.from_files(listed[1], server[0])) as classifier:
        assert classifier.classify(CENTRES["ant"]).label == "ant"
    for keys in None, Keys.from_files(other[1], server[0]):
        with (
            Classifier(daemon.request, keys=keys, timeout=0.5) as stranger,
            pytest.raises(Unreachable),
        ):
            stranger.classify(FAR)


def test_osnnctl_classify_prints_what_predict_does(daemon, folder):
    (table := folder / "rows.csv").write_text("photo,p,q\n=a.jpg,0.1,0\nb.jpg,5,0\nc.jpg,90,90\n")

    for arguments in [table, "--id", "photo"], [table, "--ignore", "photo", "--json"]:
        printed = daemon.ctl("classify", *map(str, arguments)).stdout

        assert printed == run("osnnd", "predict", saved(small_model(), folder), *arguments).stdout
        assert printed.count("far") == 2
