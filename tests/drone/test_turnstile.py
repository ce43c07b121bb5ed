import asyncio

from gauntlet.drone.turnstile import Turnstile


async def test_work_goes_on_in_order_a_little_in_each_turn_and_past_those_who_left():
    turnstile, passed, counts = Turnstile(), [], [0]

    async def go(number):
        await turnstile.wait(1)
        passed.append(number)

    tasks = [asyncio.ensure_future(go(number)) for number in range(100)]
    while len(passed) < 99:
        await asyncio.sleep(0)
        tasks[50].cancel()
        counts.append(len(passed))
    assert passed == [number for number in range(100) if number != 50]
    assert max(map(int.__sub__, counts[1:], counts)) <= 12
