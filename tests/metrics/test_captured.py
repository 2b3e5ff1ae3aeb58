"""What a Python function closes over or reads is part of what it is. Its own state and its secrets are not."""

import os
import subprocess
import sys
import textwrap
import types

import pytest

import branchmark
from branchmark.endpoints.function import describe_function
from branchmark.errors import BadInput
from branchmark.execution.functions import Code
from branchmark.model.endpoint import FunctionRef

IMPORTS = (
    "import collections, dataclasses, enum, functools, heapq, operator, os, re, threading, time, types\n"
    "import numpy, pydantic\n"
)
CLASS = "class C:\n  def __init__(self): {}\n  def __call__(self, o): {}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """The `f` of a program in which X stands for `value`."""

    def run(program, value="1", typed=False):
        source, file = IMPORTS + program.replace("X", value), tmp_path / f"{len(list(tmp_path.iterdir()))}.py"
        file.write_text(source)
        module = types.ModuleType("program")
        module.__file__ = str(file)
        monkeypatch.setitem(sys.modules, "program", module)
        exec(compile(source, "<stdin>" if typed else file, "exec"), vars(module))
        return module.f

    return run


SETTINGS = [
    "def make(n):\n  return lambda o: len(o) > n\nf = make(X)",
    "N = X\ndef f(o): return len(o) > N",
    "N = X\ndef f(o): return [c for c in o if len(c) > N]",
    "N = X\ndef f(o, n=N): return n",
    "N = X\ndef f(o, *, n=N): return n",
    "N = {'a': [{X}]}\ndef f(o): return N",
    "N = list(range(5000)) + [X]\ndef f(o): return N",
    "N = numpy.array([X])\ndef f(o): return N",
    "N = re.compile('aX')\ndef f(o): return N.search(o)",
    "N = re.compile('aX').search\ndef f(o): return N(o)",
    "N = [0, operator.gt, operator.lt][X]\ndef f(o): return N(1, 2)",
    "N = types.SimpleNamespace(n=X)\ndef f(o): return N.n",
    "N = types.ModuleType('program.config'); N.n = X\ndef f(o): return N.n",
    "@dataclasses.dataclass(slots=True)\nclass D:\n  n: int\nN = D(X)\ndef f(o): return dataclasses.asdict(N)",
    "class D(pydantic.BaseModel):\n  n: int\nN = D(n=X)\ndef f(o): return N.model_dump()",
    "class D(pydantic.BaseModel):\n  n: int = pydantic.Field(gt=X)\ndef f(o): return D.model_validate_json(o)",
    "class D(pydantic.BaseModel):\n  @pydantic.model_validator(mode='after')\n  def v(self): return X\n"
    "def f(o): return D.model_validate_json(o)",
    "class D(enum.Enum):\n  a = X\ndef f(o): return D(o)",
    "@dataclasses.dataclass\nclass D:\n  n: int\nN = [D(0)] * 1000 + [D(X)]\ndef f(o): return N",
    "N = {*range(1000), -X}\ndef f(o): return N",
    "import pandas\nN = pandas.DataFrame({'a': ['X'], 'b': [[0.5]]})\ndef f(o): return N",
    "class P:\n  __class__ = property(lambda self: 1 / 0)\nN, p = X, P()\ndef f(o): return p.m(N)",
    "class D:\n  n = X\ndef f(o): return D.n",
    "class D:\n  def __init__(self): self.n = X\ndef f(o): return D().n",
    "def h(): return X\ndef f(o): return h()",
    "N = X\ndef g(): return N + (f is None)\ndef h(): return g()\ndef f(o): return h()",
    "N = X\n@functools.lru_cache\ndef h(): return N\ndef f(o): return h()",
    "def by(n):\n def on(g):\n  @functools.wraps(g)\n  def w(o): return g(o) * n\n  return w\n return on\n"
    "def g(o): return o\nf = by(X)(g)",
    "def g(o, p): return p\nf = functools.partial(g, p=re.compile('aX'))",
    CLASS.format("self.n = N", "return self.n") + "N = X\nf = C()",
    CLASS.format("self.n = N", "return self.m") + "  @property\n  def m(self): return self.n\nN = X\nf = C().__call__",
    CLASS.format("self.n, self.k = N, 0", "self.k += 1; return self.n") + "N = X\nf = C()",
    "os.environ['BRANCHMARK_TEST_N'] = 'X'\ndef f(o): return os.environ.get('BRANCHMARK_TEST_N')",
    "N = {'n': X, 'calls': 0}\ndef f(o): N['calls'] += 1; return N['n']",
    "N = [X]\ndef f(o): n = N; n = list(n); n.append(o); return n",
    "N = [X]\ndef f(o): n = N[:]; n.append(o); return n",
    "N = [X]\ndef g(N): N.append(1)\ndef f(o): g([]); return N",
    "N = X\ndef h(o):\n  if len(o) > N: raise ValueError\ndef f(o): return h(o)",
    "N = X\ndef f(o):\n  try:\n    if N: raise ValueError\n  except ValueError: return 0",
    "N = X\ndef f(o):\n  if N < 0: raise ValueError\n  return N",
    "answer_key, max_tokens = 'X', 5\ndef f(o): return answer_key",
    "max_tokens = X\ndef f(o): return max_tokens",
    "secret = 'swordfishX'\ndef f(o): return secret not in o",
    "f = [0, lambda o: len(o) > 5, lambda o: len(o) > 30][X]",
]


@pytest.mark.parametrize("program", SETTINGS)
def test_a_captured_value_tells_two_functions_apart(load, program, monkeypatch):
    monkeypatch.setenv("BRANCHMARK_TEST_N", "")
    one, again, other = (describe_function(load(program, value)).values_hash for value in "112")
    assert one == again != other


STATE = [
    "S = []\ndef f(o): S.append(o)",
    "S = 0\ndef f(o):\n  global S\n  S += 1",
    "S = None\ndef f(o):\n  global S\n  S = S or time.time()",
    "S = {}\ndef f(o): S[o] = 1",
    "S = {'n': 0}\ndef f(o): S['n'] += 1",
    "S = [0]\ndef f(o): S[0] += 1",
    "S = {}\ndef f(o): S.setdefault(o, []).append(1)",
    "S = collections.defaultdict(list)\ndef f(o): S[o].append(1)",
    "S = collections.defaultdict(int)\ndef f(o): return S[o]",
    "def f(o, seen=set()): seen.add(o)",
    "def make():\n  n = 0\n  def g(): return n\n  def f(o):\n    nonlocal n\n    n = g() + 1\n  return f\nf = make()",
    "S = []\ndef h(o): S.append(o)\ndef f(o): h(o); return len(S)",
    "S = []\nlog = S.append\ndef f(o): log(o); return len(S)",
    "S = types.SimpleNamespace(n=0)\ndef f(o): S.n += 1",
    CLASS.format("self.n, self.all = 0, []", "self.n += 1; self.all.append(o)") + "f = C()",
    CLASS.format("self.n = 0", "self.m()") + "  def m(self): self.n += 1\nc = C()\ndef f(o): c(o); return c.n",
    CLASS.format("pass", "return self.m") + "  @functools.cached_property\n  def m(self): return time.time()\nf = C()",
    "@functools.cache\ndef h(o): return o\nlock = threading.Lock()\ndef f(o):\n  with lock: h(o)",
]
STATE_THAT_THE_SOURCE_TELLS = [
    "S = {'log': []}\ndef f(o):\n  log = S['log']\n  log.append(o)",
    "S = []\ndef h(into, o): into.append(o)\ndef f(o): h(S, o)",
    "S = [[], []]\ndef f(o):\n  for each in S:\n    each.append(o)",
    "S = []\ndef f(o): heapq.heappush(S, o)",
    CLASS.format("pass", "type(self).n += 1") + "  n = 0\nf = C()",
]


@pytest.mark.parametrize(
    ("program", "typed"), [(each, False) for each in STATE + STATE_THAT_THE_SOURCE_TELLS] + [(s, True) for s in STATE]
)
def test_calling_a_function_does_not_change_what_it_is(load, program, typed):
    f = load(program, typed=typed)
    before = describe_function(f)
    f("a"), f("b")
    assert describe_function(f) == before


@pytest.mark.parametrize(
    "program",
    [
        "API_KEY = 'X'\ndef f(o): return API_KEY",
        "K = 'sk-proj-abcdefghijklmnopqrstuvwxyzX'\ndef f(o): return K",
        "token = 'a8f3k2m9q0z7b5n1X'\ndef f(o): return token",
        "H = {'Authorization': 'Bearer X', 'n': 1}\ndef f(o): return H",
        "URL = 'postgresql://me:X@db.example.com/a'\ndef f(o): return URL",
        CLASS.format("self.unread, self.n = N, 1", "return self.n") + "N = X\nf = C()",
        "DOWN = X\ndef f(o):\n  if DOWN: raise ConnectionError\n  return o",
        "UNREAD, N = X, 1\ndef f(o): return N",
        "def h():\n  return 1  # X\ndef f(o): return h()",
    ],
)
def test_secrets_comments_outages_and_what_is_not_read_are_no_settings(load, program):
    assert describe_function(load(program, "1")).values_hash == describe_function(load(program, "2")).values_hash


def test_a_function_that_captures_nothing_has_no_hash_of_values(load):
    assert describe_function(load("from json import loads\ndef f(o): return re.match(o, loads(o))")).values_hash is None
    assert describe_function(load(CLASS.format("pass", "return o") + "f = C()")).values_hash is None


def test_the_hash_is_the_same_in_every_process_and_checkout(tmp_path):
    program = """
        import logging, pathlib
        from branchmark.endpoints.function import describe_function
        WORDS, LOG, DATA = set("abcdefgh"), logging.getLogger(), pathlib.Path(__file__).parent / "data"
        BY_WORD, MARK = {word: 1 for word in WORDS}, object()
        def h(o): return o in {"x", "y", "z"}
        def f(o): return WORDS, LOG, DATA, BY_WORD, MARK, h(o)
        print(describe_function(f).values_hash)
    """
    printed = set()
    for seed in "12":
        (tmp_path / seed).mkdir()
        (file := tmp_path / seed / "app.py").write_text(textwrap.dedent(program))
        printed.add(subprocess.check_output([sys.executable, file], env=os.environ | {"PYTHONHASHSEED": seed}))
    assert len(printed) == 1 and b"None" not in printed.pop()


def longer(limit):
    @branchmark.metric
    def long_enough(output):
        return len(output) > limit if output != "broken" else None

    return long_enough


def test_a_run_that_recorded_no_values_goes_by_the_source():
    recorded = describe_function(longer(5))
    Code(longer(5)).describe().require_endpoint(recorded)
    changed = Code(longer(30)).describe()
    changed.require_endpoint(FunctionRef(name=recorded.name, source_hash=recorded.source_hash))
    with pytest.raises(BadInput, match="unchanged and with the same values"):
        changed.require_endpoint(recorded)


def test_metrics_that_differ_in_a_captured_value_neither_compare_nor_resume_each_other():
    tests = [{"prompt": "a short answer"}, {"prompt": "broken"}]
    first = branchmark.evaluate(str, tests, metrics=[longer(30)])
    assert branchmark.evaluate(str, metrics=[longer(30)], parent=first).edge.comparable
    assert not branchmark.evaluate(str, metrics=[longer(5)], parent=first).edge.comparable
    with pytest.raises(branchmark.BranchmarkError, match="or a value that it reads, has changed"):
        branchmark.resume(first, str, metrics=[longer(5)])
    assert branchmark.resume(first, str, metrics=[longer(30)]).failed == 1
