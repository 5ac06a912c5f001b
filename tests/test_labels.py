from collections import Counter

import pytest

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.errors import UserError


def settled(counts, **flags):
    return labels.settle(Counter(counts), Source(**flags))


@pytest.mark.parametrize(
    ("counts", "flags", "classes"),
    [
        ({"fake": 5, "genuine": 5}, {}, ["fake", "real"]),
        ({"fake": 5, "not fake": 5}, {}, ["fake", "real"]),
        ({"true": 5, "false": 5}, {"fake": ["TRUE"]}, ["fake", "real"]),
        ({"0": 5, "false": 5, "1": 5, "real": 5}, {"fake": ["0"]}, ["fake", "fake", "real", "real"]),
        ({"fake": 5, "real": 5, "-1": 5}, {"ignore": ["-1.0"]}, ["fake", "real", None]),
        ({"fake": 50, "real": 50, "satire": 5}, {}, ["fake", "real", "satire"]),
        ({"left": 50, "lift": 50, "class 1": 50, "class 2": 5}, {}, ["left", "lift", "class 1", "class 2"]),
    ],
)
def test_what_needs_no_question(counts, flags, classes):
    source = settled(counts, **flags)
    assert [labels.to_class(label, source) for label in counts] == classes


@pytest.mark.parametrize(
    ("counts", "flags", "message"),
    [
        ({"fake": 50, "real": 50, "reel": 5}, {}, "'reel' a typo of 'real'"),
        ({"fake": 50, "real": 50, "real!": 50}, {}, "'real!' a typo of 'real'"),
        ({"spam": 50, "ham": 50, "sapm": 2}, {}, "'sapm' a typo of 'spam'"),
        ({"fake": 5, "a hoax": 5}, {}, "not clear.*'a hoax'"),
        ({"fake": 5, "false": 5}, {"fake": ["fake"]}, "not clear.*'false'"),
        ({"fake": 5, "real": 5, "disputed": 5}, {"fake": ["fake"]}, "not clear.*'disputed'"),
        ({"yes": 5, "no": 5}, {"real": ["no"]}, "Say which mean fake"),
        ({"yes": 5, "no": 5}, {"fake": ["yes"], "real": ["Yes", "no"]}, "cannot be both"),
    ],
)
def test_what_is_questioned(counts, flags, message):
    with pytest.raises(UserError, match=message):
        settled(counts, **flags)


def test_appended_labels_are_named_and_change_no_earlier_meaning():
    def extended(source, earlier, counts, **flags):
        return labels.extend(source, Counter(earlier), Counter(counts), Source(**flags), no_fake=False)

    numbers, words = {"0": 5, "1": 5}, {"true": 5, "false": 5}
    source = settled(numbers, fake=["0"])
    with pytest.raises(UserError, match=r"neither fake.*'true'"):
        extended(source, numbers, words)
    both = extended(source, numbers, words, fake=["true"], real=["false"])
    assert [labels.to_class(label, both) for label in numbers | words] == ["fake", "real", "fake", "real"]
    for flags in ({"fake": ["1"]}, {"ignore": ["0"]}):
        with pytest.raises(UserError, match="--replace"):
            extended(source, numbers, numbers, **flags)
    with pytest.raises(UserError, match="--replace"):
        extended(Source(), {"spam": 5, "ham": 5}, {"spam": 1}, fake=["spam"])
