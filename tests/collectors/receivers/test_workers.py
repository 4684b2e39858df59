import asyncio
import operator
import time
from contextlib import closing

import pytest

from tracekit_collectors.receivers.workers import Bounds, OutOfTime, WorkerFailed, Workers


def test_a_job_that_overruns_or_fails_costs_only_itself():
    async def scenario():
        with closing(Workers(600, Bounds(seconds=0.2))) as hurried, pytest.raises(OutOfTime):
            await hurried.run(time.sleep)
        with closing(Workers(600, Bounds())) as workers:
            with pytest.raises(WorkerFailed, match="ZeroDivisionError"):
                await workers.run(operator.truediv, 0)
            assert await asyncio.gather(*(workers.run(operator.add, n) for n in range(3))) == [600, 601, 602]

    asyncio.run(scenario())
