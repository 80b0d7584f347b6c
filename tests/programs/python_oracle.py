"""Real work by the standard library, the same in every round.

python_oracle.py SECONDS    does it again and again
python_oracle.py            does it once, traced, and prints every stack that the interpreter saw
"""

import ast
import difflib
import fractions
import gc
import io
import json
import pprint
import sys
import textwrap
import time
import tokenize

SOURCE = open(textwrap.__file__).read()[:9000].rpartition("\n    def ")[0]


def workload():
    tree = ast.parse(SOURCE)
    text = ast.unparse(tree)
    words = [token.string for token in tokenize.generate_tokens(io.StringIO(text).readline)]
    list(difflib.unified_diff(SOURCE.splitlines(), text.splitlines()))
    pprint.pformat(json.loads(json.dumps({"words": words[:150]}, indent=1)))
    textwrap.fill(ast.get_docstring(tree.body[-1]), 40)
    sum(fractions.Fraction(1, n) for n in range(1, 60))


def trace():
    stacks = set()

    def see(frame, event, argument):
        stack = []
        while frame.f_code is not trace.__code__:
            stack.append((frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno or 0))
            frame = frame.f_back
        stacks.add(tuple(stack[::-1]))
        return see

    sys.settrace(see)
    workload()
    sys.settrace(None)
    return list(stacks)


def repeat(seconds):
    while time.process_time() < seconds:
        workload()


# The first round fills caches, and a collection may finish a generator anywhere.
workload()
gc.disable()
if sys.argv[1:]:
    repeat(time.process_time() + float(sys.argv[1]))
else:
    json.dump(trace(), sys.stdout)
