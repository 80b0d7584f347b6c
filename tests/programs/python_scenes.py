"""Python programs whose stacks are known. Usage: python_scenes.py SCENE [ARGUMENT...]

tell() makes a syscall that names itself and an allocation, and prints the stack
that the interpreter reports there.
"""

import asyncio
import ctypes
import json
import mmap
import os
import subprocess
import sys
import threading
import time


def stack_of(frame):
    """Outermost first."""
    frames = []
    while frame:
        frames.append([frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return frames[::-1]


def say(tag):
    os.write(1, json.dumps([tag, stack_of(sys._getframe(1))]).encode() + b"\n")
    return f"/no/such/{tag}"


def tell(tag):
    os.access(say(tag), os.F_OK)
    bytearray(2000)


def name_thread(name):
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(name)


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(50_000))


# Stacks of every shape


def inner_generator():
    try:
        tell("generator")
        yield
    except KeyError:
        tell("thrown")
        yield


def outer_generator():
    yield from inner_generator()


async def inner_coroutine():
    await asyncio.sleep(0)
    tell("coroutine")


async def outer_coroutine():
    await asyncio.gather(inner_coroutine())


class Made:
    def __init__(self, tag):
        if tag:
            tell(tag)


def recurse(depth, tag):
    return recurse(depth - 1, tag) if depth else tell(tag)


def größe():
    函数()


def 函数():
    tell("unicode")


def sort_natively():
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(left, right):
        tell("callback")
        return 0

    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)


def recycle_code():
    """Only their names or lines differ, so that each can have all the addresses of the last."""
    addresses = set()
    for number in range(200):
        blank = "\n" * (number % 3)
        source = f"def made{number // 3:03}():\n{blank} tell('recycled{number}')"
        names = {"tell": tell}
        exec(compile(source, f"made{number // 6:03}.py", "exec"), names)
        function = names.pop(f"made{number // 3:03}")
        function()
        addresses.add(id(function.__code__))
        del function
    assert len(addresses) < 100, "the addresses were not used again"


def shapes():
    tell("plain")
    generator = outer_generator()
    next(generator)
    generator.throw(KeyError())
    asyncio.run(outer_coroutine())
    # By the last, the interpreter calls __init__ by a hidden frame of its own.
    for tag in [None] * 200 + ["init"]:
        Made(tag)
    sorted([1], key=lambda _: tell("key"))
    recurse(900, "deep")
    größe()
    sort_natively()
    recycle_code()
    exec("x = 0\n" * 4000 + "tell('long')")
    if not (child := os.fork()):
        tell("forked")
        os._exit(0)
    os.waitpid(child, 0)
    for number in range(3):
        thread = threading.Thread(target=tell, args=[f"thread{number}"])
        thread.start()
        thread.join()
    sys.setrecursionlimit(3000)
    recurse(2000, "too deep")


# An event of every type


def allocate():
    return bytearray(12_345_678 if say("allocate") else 0)


def touch():
    with mmap.mmap(-1, 100 * mmap.PAGESIZE) as memory:
        memory[:: mmap.PAGESIZE] = bytes(100)


def open_pipe():
    return os.pipe()


def write_through():
    os.write(0, bytes(4096))
    os.fsync(0)


def nap():
    time.sleep(0.02)


def mark(library):
    ctypes.CDLL(library).mark_once()


def wake(event):
    time.sleep(0.02)
    event.set()


def events(library):
    name_thread("events")
    event = threading.Event()
    threading.Thread(target=wake, args=[event]).start()
    event.wait()
    spin(0.1)
    for work in (allocate, touch, open_pipe, write_through, nap):
        work()
    mark(library)
    os.execv("/bin/true", ["true"])


# Threads that wait


def holder(lock, is_held):
    name_thread("holder")
    with lock:
        is_held.set()
        subprocess.run(["sleep", "0.5" if say("holder") else ""])


def waiter(lock):
    name_thread("waiter")
    with lock:
        pass


def lock():
    lock, is_held = threading.Lock(), threading.Event()
    threads = [threading.Thread(target=holder, args=[lock, is_held])]
    threads[0].start()
    is_held.wait()
    for _ in range(3):
        threads.append(threading.Thread(target=waiter, args=[lock]))
        threads[-1].start()
    for thread in reversed(threads):
        thread.join()


def hog(is_done):
    name_thread("hog")
    while not is_done:
        pass


def gil():
    """Each nap lets go of the GIL, and then waits for the hog to be made to give it back."""
    name_thread("napper")
    is_done = []
    threading.Thread(target=hog, args=[is_done]).start()
    for _ in range(30):
        time.sleep(0.001)
    is_done.append(True)


def sleeper():
    time.sleep(600 if say("sleeper") else 0)


def forever():
    threading.Thread(target=sleeper).start()
    spin(600)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
