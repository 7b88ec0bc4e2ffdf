"""A suite for pytest, in which some tests keep a buffer for ever."""

import ctypes
import os
from unittest import mock

import pyopencl as cl
import pytest


def keep(buffer):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(buffer))


@pytest.fixture(scope="module")
def context():
    return cl.Context(cl.get_platforms()[0].get_devices())


@pytest.fixture
def careless(context):
    yield
    keep(cl.Buffer(context, cl.mem_flags.READ_WRITE, 512))  # in the tear-down


def test_tidy(context):
    cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20).release()


@mock.patch.dict(os.environ, clear=True)
def test_leaks(context):
    keep(cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096))  # the plain leak


class TestImages:
    @pytest.mark.parametrize("name", ["small", "a::b [c] (d)"])
    def test_sizes(self, context, name):
        buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 8192)  # the case's leak
        if name != "small":
            keep(buffer)


def test_fixture(careless):
    pass
