"""Runs wolfpine's Wormhole. It dials its socket, but so does Metalium 0.59, so here it listens."""

import ctypes
import runpy
import signal

import pynng

PR_SET_PDEATHSIG: int = 1

ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
pair = pynng.Pair1


def listen(dial: str) -> pynng.Pair1:
    return pair(listen=dial, recv_max_size=0)


pynng.Pair1 = listen
runpy.run_module("framework.sim.wormhole", run_name="__main__")
