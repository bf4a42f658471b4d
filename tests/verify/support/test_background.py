import os
from concurrent.futures import ThreadPoolExecutor

from ropeproof.verify.support.background import in_background, start_method


def test_a_job_is_started_from_any_thread():
    def start():
        with in_background(start_method(), os.getpid) as result:
            return start_method() == "fork", result()

    with ThreadPoolExecutor() as threads:
        forks, worker = threads.submit(start).result()
    assert not forks and worker != os.getpid()
