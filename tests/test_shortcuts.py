import random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workspaces import posts

from pipeline.datasets.shortcuts import find_shortcuts, unquoted_summary


def found(rows):
    table = pl.DataFrame(rows, schema=["text", "label"], orient="row").with_columns(has_image=False)
    return find_shortcuts(table, ["label"])


def with_habit(habit, share=1.0):
    """Fakes have the habit, in place of their last characters so that the length tells nothing."""
    draw = random.Random(0)
    return [
        (habit(text, draw) if label == "fake" and draw.random() < share else text, label) for text, label in posts(400)
    ]


@pytest.mark.parametrize(
    ("habit", "style"),
    [
        (lambda text, draw: text.upper(), "capitals"),
        (lambda text, draw: text.title(), "title case"),
        (lambda text, draw: text.capitalize(), "first letter"),
        (lambda text, draw: text[:-1] + draw.choice("!?."), "last mark"),
        (lambda text, draw: text.replace(" ", draw.choice(",;:-/"), 2), "punctuation"),
        (lambda text, draw: text.replace(" ", "🔥", 1), "one mark"),
        (lambda text, draw: text[:-3] + str(draw.randrange(100, 999)), "digits"),
        (lambda text, draw: text[:-9] + draw.choice([" www.", " http://"]) + "x" * draw.randrange(1, 4), "links"),
    ],
)
def test_a_habit_of_style_is_found_only_where_it_nearly_gives_the_label(habit, style):
    (rule,) = (rule for rule in found(with_habit(habit)) if rule.get("style") == style)
    assert (rule["kind"], rule["label"], rule["strength"]) == ("style", "fake", 1)
    assert style in unquoted_summary(rule)
    assert found(with_habit(habit, share=0.5)) == []


def test_a_title_in_title_case_is_found_above_a_long_body():
    rows = [(f"{text}\n{'As it was said, ' * 300}", label) for text, label in with_habit(lambda text, _: text.title())]
    assert "title case" in [rule.get("style") for rule in found(rows)]


def test_one_class_of_three_is_found_by_what_it_lacks():
    texts = [text for text, _ in posts(600)]
    rows = [(text.upper(), "ab"[item % 2]) if item % 3 else (text, "quiet") for item, text in enumerate(texts)]
    assert {rule["label"] for rule in found(rows)} == {"quiet"}


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.text(), min_size=1, max_size=20))
def test_texts_that_both_classes_share_raise_no_alarm(texts):
    assert found([(text, label) for text in texts * 20 for label in ("fake", "real")]) == []
