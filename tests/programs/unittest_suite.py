"""Leaks a buffer and a heap block of a different size in each way that unittest can run code."""

import ctypes
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

library = ctypes.CDLL(sys.argv.pop())
pool = ThreadPoolExecutor(1)


class Base(unittest.TestCase):
    size = 7001

    def test_inherited(self):
        library.leak(self.size)


class Derived(Base):
    size = 7002


class Parts(unittest.TestCase):
    def setUp(self):
        if self.id().endswith("set_up"):
            library.leak(7003)

    def test_in_set_up(self):
        pass

    def test_pool(self):
        pool.submit(library.leak, 7004).result()

    def test_pool_again(self):
        pool.submit(library.leak, 7005).result()


def leaking(size):
    return lambda self: library.leak(size)


Parts.test_made = leaking(7007)
Parts.test_made_too = leaking(7008)
Mixin = type("Mixin", (), {"__module__": "elsewhere", "test_mixed_in": leaking(7009)})


class Mixed(unittest.TestCase, Mixin):
    pass


unittest.main(exit=False)
library.leak(7006)
