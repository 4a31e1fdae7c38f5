import asyncio
import concurrent.futures
import gc
import random
import threading
import time

import pytest
from conftest import eventually

from fairfeed import (
    FairExecutor, Limiter, Refused, Scheduler, SharedPool, fair_share, fifo, partitioned, rate_limited, resource_managed
)


def test_it_is_an_executor():
    with FairExecutor(3) as pool:
        assert isinstance(pool, concurrent.futures.Executor)
        assert pool.submit(dict, user=1, fn=2).result() == pool.submit_as("a", dict, user=1, fn=2).result()
        assert list(pool.for_user("ann").map(pow, [2, 3], [5, 2])) == [32, 9]
        assert isinstance(pool.submit(int, "x").exception(), ValueError)
        assert isinstance(pool.submit(exit).exception(), SystemExit)

        async def through_asyncio():
            return await asyncio.get_running_loop().run_in_executor(pool.for_user(7), abs, -4)

        assert asyncio.run(through_asyncio()) == 4
        with pytest.raises(TypeError):
            pool.submit_as(None, print)
    with pytest.raises(RuntimeError, match="shutdown"):
        pool.submit(print)


def test_its_futures_can_be_waited_for_in_every_way():
    gate, called = threading.Event(), []
    with FairExecutor(4) as pool:
        first = pool.submit(gate.wait)
        first.add_done_callback(called.append)
        waiters = [pool.submit(first.result) for _ in range(3)]
        with pytest.raises(concurrent.futures.TimeoutError):
            first.result(0.01)
        assert not concurrent.futures.wait(waiters, 0.01).done and "finished" not in repr(first)
        gate.set()
        assert [each.result() for each in concurrent.futures.as_completed(waiters, 60)] == [True] * 3
    assert called == [first]


def test_a_user_with_slow_tasks_gets_fewer():
    order = []
    with FairExecutor(1) as pool:
        pool.pause()
        for _ in range(3):
            pool.submit_as("slow", lambda: (time.sleep(0.2), order.append("s")))
        for _ in range(10):
            pool.submit_as("quick", order.append, "q")
        pool.resume()
    assert "".join(order) == "s" + "q" * 10 + "ss"


def test_a_policy_sees_the_call():
    order = []
    with FairExecutor(1, policy=fair_share(lambda call: call.args[0], shares={"A": 4, "B": 10})) as pool:
        pool.pause()
        for letter in "A" * 4 + "B" * 10:
            pool.submit(order.append, letter)
        pool.resume()
    assert "".join(order) == "ABBBABBABBBABB"


def test_cancelling_takes_a_task_out_and_tells_those_who_wait():
    pool, gate = FairExecutor(1), threading.Event()
    first, second, third = pool.submit(gate.wait), pool.submit(print), pool.submit(print)
    eventually(first.running)
    assert (first.cancel(), second.cancel(), second.cancel(), pool.waiting) == (False, True, True, 1)
    pool.shutdown(wait=False, cancel_futures=True)
    assert concurrent.futures.wait([second, third], 60).done == {second, third} and third.cancelled()
    gate.set()
    assert first.result() is True


def test_a_cancel_that_races_a_start_has_one_outcome():
    ran = set()
    with FairExecutor(4) as pool:
        futures = [pool.submit_as(number % 5, ran.add, number) for number in range(3000)]
        cancelled = {number for number in range(3000) if futures[number].cancel()}
    assert not concurrent.futures.wait(futures, 60).not_done
    assert ran == set(range(3000)) - cancelled


def test_what_is_paused_at_shutdown_is_cancelled():
    with FairExecutor(2) as pool:
        pool.pause("ann")
        paused, other = pool.submit_as("ann", int), pool.submit_as("bob", int)
    assert paused.cancelled() and other.result() == 0


def test_a_dropped_executor_finishes_its_tasks_and_ends_its_threads():
    future = FairExecutor(2, thread_name_prefix="dropped").submit(int)
    gc.collect()
    assert future.result() == 0
    eventually(lambda: not any(thread.name.startswith("dropped") for thread in threading.enumerate()))


def test_a_program_waits_for_its_tasks_as_it_ends(python):
    program = python("""
        import time, fairfeed
        pool = fairfeed.FairExecutor(1)
        pool.submit(time.sleep, 0.1)
        pool.submit(print, "last")
    """)
    assert (program.communicate(timeout=60)[0], program.returncode) == ("last\n", 0)


def test_so_does_a_process_that_multiprocessing_started(python):
    program = python("""
        import multiprocessing, time, fairfeed
        def child():
            pool = fairfeed.FairExecutor(1)
            pool.submit(time.sleep, 0.1)
            pool.submit(print, "last")
        multiprocessing.get_context("fork").Process(target=child).start()
    """)
    assert program.communicate(timeout=60)[0] == "last\n"


def test_threads_are_made_as_needed_and_prepared():
    prepared = []
    with FairExecutor(30, initializer=prepared.append, initargs=[1]) as pool:
        for _ in range(20):
            pool.submit(int).result()
            eventually(lambda: pool.running == 0)
        assert prepared == [1]
        barrier = threading.Barrier(30)
        assert sorted(pool.map(lambda _: barrier.wait(60), range(30))) == list(range(30))
    with FairExecutor(1, initializer=lambda: 1 / 0) as pool:
        assert isinstance(pool.submit(int).exception().__cause__, ZeroDivisionError)


async def enter(limiter, user, order, **terms):
    async with limiter.slot(user, **terms):
        order.append(user)
        await asyncio.sleep(0)


def test_a_flood_does_not_hold_up_a_newcomer():
    async def main():
        limiter, order = Limiter(1, policy=partitioned("user")), []
        await asyncio.gather(*(enter(limiter, user, order) for user in "ffffffab"))
        return "".join(order)

    assert asyncio.run(main()) == "ffabffff"


def test_users_share_the_time_that_slots_are_held():
    async def main():
        limiter, order = Limiter(1), []

        async def slow():
            async with limiter.slot("s"):
                order.append("s")
                await asyncio.sleep(0.2)

        await asyncio.gather(slow(), slow(), *(enter(limiter, "q", order) for _ in range(5)))
        return "".join(order)

    assert asyncio.run(main()) == "sqqqqqs"


@pytest.mark.parametrize("seed", range(20))
def test_no_slot_is_lost_or_overdrawn_whenever_waits_are_cancelled(seed):
    async def main():
        chance, limiter, held = random.Random(seed), Limiter(3), []

        async def use(size):
            async with limiter.slot(chance.randrange(4), size=size):
                held.append(size)
                try:
                    assert sum(held) <= 3
                    await asyncio.sleep(0)
                finally:
                    held.remove(size)

        tasks = [asyncio.create_task(use(chance.randint(1, 3))) for _ in range(60)]
        for _ in range(40):
            await asyncio.sleep(0)
            chance.choice(tasks).cancel()
        ends = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 60)
        assert {type(end) for end in ends} == {type(None), asyncio.CancelledError}
        assert (limiter.waiting, limiter.running) == (0, 0)

    asyncio.run(main())


def test_a_waiter_is_woken_by_a_token_a_control_or_a_shared_pool():
    async def main():
        order = []
        paced = Limiter(9, policy=rate_limited(fifo(), 1, 0.01))
        await asyncio.gather(*(enter(paced, user, order) for user in "abc"))

        paused = Limiter(1)
        paused.pause("d")
        asyncio.get_running_loop().call_later(0.01, paused.resume, "d")
        await enter(paused, "d", order)
        with pytest.raises(Refused):
            await enter(paused, "wide", order, size=2)

        policy = resource_managed(fifo(), SharedPool({"connections": 1}))
        other = Scheduler(policy)
        other.put("other")
        threading.Timer(0.02, other.next().close).start()
        await enter(Limiter(1, policy=policy), "e", order)
        return "".join(order)

    assert asyncio.run(asyncio.wait_for(main(), 60)) == "abcde"
