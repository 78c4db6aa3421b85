import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cudamatrix.model.errors import InfrastructureError
from cudamatrix.once import Once


def test_threads_that_ask_together_share_one_answer():
    once = Once()

    def make():
        time.sleep(0.05)
        return object()

    with ThreadPoolExecutor(4) as pool:
        answers = set(pool.map(lambda _: once("probe", make), range(4)))
    assert len(answers) == 1


def test_a_failure_is_remembered():
    once = Once()

    def fail():
        raise InfrastructureError("the mirror is down")

    for make in (fail, lambda: "up again"):
        with pytest.raises(InfrastructureError, match="mirror is down"):
            once("mirror", make)
