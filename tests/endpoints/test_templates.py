import tracemalloc

import pytest

from branchmark.endpoints.failures import CallError
from branchmark.endpoints.templates import compile_prompt
from branchmark.errors import BadInput

VALUES = {"prompt": "{{ 7*7 }} <b>", "items": ["a", "é"], "none": None, "row": {"k": 1}, "a name": "x"}
LOOP = "{% for i in range(99999) %}"


@pytest.mark.parametrize(
    ("text", "rendered"),
    [
        ("Q: {{ prompt }}\n", "Q: {{ 7*7 }} <b>\n"),
        ("{{ items }}|{{ none }}|{{ row.k + 1 }}|{{ vars['a name'] }}", '["a", "é"]||2|x'),
        ("{% for item in items %}{{ loop.index }}.{{ item | upper }} {% endfor %}", "1.A 2.É "),
        ("{% for k, v in row.items() if v %}{{ k ~ '=' ~ v }}{% endfor %}", "k=1"),
        ("{% set n = items | length %}{% if n is even and n % 2 == 0 %}{{ '-' * n }}{% endif %}", "--"),
        ("{{ prompt | tojson }} {{ absent | default('d') }} {{ prompt[:2] }}", '"{{ 7*7 }} <b>" d {{'),
        ("{{ items | map('upper') | join(', ') | replace('A', 'B') }}", "B, É"),
    ],
)
def test_values_are_filled_in_as_data(text, rendered):
    assert compile_prompt(text).render(VALUES) == rendered


def test_variables_are_those_that_it_cannot_do_without():
    text = "{{ a }}{% for x in b %}{{ x }}{{ loop.index }}{% endfor %}{{ c | default('') }}{{ vars['d e'] }}"
    assert compile_prompt(text).variables == {"a", "b", "d e"}


@pytest.mark.parametrize("text", ["{{ absent }}", "{{ [absent] }}", "{{ row.absent }}", "{{ absent | tojson }}"])
def test_a_missing_value_is_an_error(text):
    with pytest.raises(CallError, match="absent"):
        compile_prompt(text).render(VALUES)


def test_bad_syntax_names_its_line():
    with pytest.raises(BadInput, match="line 2"):
        compile_prompt("fine\n{{ prompt ")


def test_a_large_value_passes():
    assert len(compile_prompt("{{ prompt | trim }}!").render({"prompt": "a" * 5_000_000})) == 5_000_001


@pytest.mark.parametrize(
    "text",
    [
        LOOP * 3 + "{% endfor %}" * 3,
        LOOP + "{{ 'a' * 9999 }}{% endfor %}",
        "{{ 'a' * 10**10 }}",
        "{{ [1] * 10**10 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{% set n = 10**70 %}" + "{% set n = n * n %}" * 40,
        "{% set a = 'aaaa' %}" + "{% set a = a ~ a %}" * 60,
        "{% set a = 'aaaa' %}" + "{% set a = a + a %}" * 60,
        "{% set a = ['aaaa' * 999] %}" + "{% set a = [a, a] %}" * 60 + "{{ a }}",
        "{{ '%9999999999s' % 'a' }}",
        "{{ '%9999999999s' is divisibleby 'a' }}",
        "{{ '{:9999999999}'.format('a') }}",
        "{{ 'a'.ljust(10**10) }}",
        "{{ 'a' | center(10**10) }}",
        "{{ 'a\\nb' | indent(10**10) }}",
        "{{ [[1]] | tojson(10**10) }}",
        "{{ ('a' * 99999) | replace('', 'b' * 99999) }}",
        "{{ ('a' * 99999) | join('b' * 99999) }}",
        "{{ range(99999) | map('string') | map('replace', '', 'b' * 99999) | list }}",
        "{{ 1.5 | round(999999999, 'ceil') }}",
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}",
        "{% for i in items recursive %}{{ loop(items) }}{% endfor %}",
        "{% include 'a.txt' %}",
        "{{ prompt.__class__.__mro__ }}",
        "{{ lipsum(10**9) }}",
        "{{ items.append(1) }}",
    ],
    ids=lambda text: text[:40],
)
def test_a_template_cannot_run_for_ever_or_fill_memory_or_reach_python(text):
    tracemalloc.start()
    try:
        with pytest.raises((BadInput, CallError)):
            compile_prompt(text).render(VALUES)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
