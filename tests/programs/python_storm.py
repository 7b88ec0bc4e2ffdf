"""Keeps the interpreter's frames in turmoil for some seconds, and ends with daemon threads busy."""

import asyncio
import faulthandler
import hashlib
import sys
import threading
import time
import zlib

faulthandler.enable()
deadline = time.monotonic() + float(sys.argv[1])


class Trouble(Exception):
    def __del__(self):
        sum(x for x in range(3))


def dive(depth):
    try:
        if not depth:
            raise Trouble
        return dive(depth - 1) if depth % 50 else next(map(dive, [depth - 1]))
    finally:
        depth = None


def chain(depth):
    yield depth
    if depth:
        yield from chain(depth - 1)
    raise Trouble


def starts_generators(depth):
    return [chain(1) for _ in range(3)] if not depth else starts_generators(depth - 1)


async def task(depth):
    await asyncio.sleep(0)
    return await task(depth - 1) if depth else 1 / 0


async def tasks():
    await asyncio.gather(*[task(n) for n in range(10)], return_exceptions=True)


def work(number):
    made = 0
    while time.monotonic() < deadline:
        made += 1
        source = f"def f{made}():\n" + "    x = [1]\n" * (made % 40) + "    raise Trouble"
        for attempt in (
            lambda: dive(made * 37 % 700),
            lambda: list(chain(made % 30)),
            lambda: exec(compile(f"{source}\nf{made}()", f"<{made}>", "exec")),
            lambda: starts_generators(made % 400),
            lambda: asyncio.run(tasks()) if made % 20 == number else None,
            lambda: zlib.compress(bytes(3000)),
        ):
            try:
                attempt()
            except Trouble:
                pass
        if made % 10 == 0:
            helper = threading.Thread(target=starts_generators, args=(200,))
            helper.start()
            helper.join()


def linger(depth):
    while not depth:
        hashlib.pbkdf2_hmac("sha256", b"a", b"b", 5000)
    linger(depth - 1)


sys.setrecursionlimit(5000)
sys.setswitchinterval(0.0005)
threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
for _ in range(3):
    threading.Thread(target=linger, args=(300,), daemon=True).start()
time.sleep(0.05)
print("survived")
