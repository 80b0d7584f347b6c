"""Stacks in one form, so that every profiler's are judged by the same rule."""

import re
from collections import Counter
from dataclasses import dataclass

# Stripped programs have no name for _start, but the C library's frame below it has one.
THREAD_ROOT = re.compile(r"start|start_main\w*|start_thread|clone3?|dl_start(_user)?|dl_init")
WITHOUT_USER_STACK = re.compile(r"do_exit|.*execve.*|ret_from_fork.*")


@dataclass(frozen=True)
class Stack:
    """Functions with a frame of their own (not inlined ones), outermost first. "" has no name."""

    user: tuple[str, ...]
    kernel: tuple[str, ...]

    def is_complete(self) -> bool:
        if not self.user:
            return any(WITHOUT_USER_STACK.fullmatch(name) for name in self.kernel)
        return any(THREAD_ROOT.fullmatch(plain_name(name)) for name in self.user[:2])


Profile = Counter[Stack]


def plain_name(name: str) -> str:
    """Drops what tools spell differently: aliases, versions, clones, parameters and hashes."""
    name = name.replace("(anonymous namespace)", "anonymous")
    name = re.sub(r"(@@?GLIBC|\.(isra|part|constprop|cold|llvm)|::h[0-9a-f]{16}|\().*", "", name)
    while (shorter := re.sub(r"(?<=\w)(::)?<[^<>]*>", "", name)) != name:
        name = shorter
    return re.sub(r"^(_+|GI_|libc_)+", "", name).replace("cfree", "free")
